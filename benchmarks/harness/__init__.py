"""What every benchmark needs: servers, processes, meters, a runner and its results."""
