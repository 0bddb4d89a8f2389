pytest_plugins = [
    "tests.support.installation",
    "tests.support.servers",
]
