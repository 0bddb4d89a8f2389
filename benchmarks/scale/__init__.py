"""What one machine holds: millions of schedules, jobs and rows of history."""
