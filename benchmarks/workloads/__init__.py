"""What is asked of a system. Each workload is written once, for all of them."""
