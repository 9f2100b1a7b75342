"""How people decide: queues, SLAs, decisions and resumes."""
