"""Kubernetes' and Docker's own programs, and what they make of deploy/."""

import functools
import json
import re
import subprocess

import yaml

from duetime_cli.local.fetch import fetch_from_conda
from tests.support.installation import ROOT

DEPLOY = ROOT / "deploy"
OVERLAYS = DEPLOY / "k8s/overlays"
_PACKAGES = ["kubernetes-server 1.34.*", "kubernetes-client 1.34.*", "etcd", "docker-compose", "tini"]


def programs():
    return fetch_from_conda("deploy-tools-1.34", "Kubernetes and Docker Compose", _PACKAGES) / "bin"


def run(*command, **options):
    finished = subprocess.run(command, capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@functools.cache
def rendered(folder):
    return list(yaml.safe_load_all(run(programs() / "kubectl", "kustomize", folder)))


def of_kind(resources, *kinds):
    return [resource for resource in resources if resource["kind"] in kinds]


@functools.cache
def compose():
    command = [programs() / "docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--format=json"]
    return json.loads(run(*command))


def manuals_overlay(folder):
    """The kustomization that docs/deployment.md tells its reader to write, beside a clone."""
    [text] = re.findall(r"^```yaml\n(.*?)^```", (ROOT / "docs/deployment.md").read_text(), re.M | re.S)
    (folder / "duetime").symlink_to(ROOT)
    (folder / "shop").mkdir()
    (folder / "shop/kustomization.yaml").write_text(text)
    return folder / "shop"
