"""Makes a spec from other systems' role files. No role is granted more than its file gives."""
