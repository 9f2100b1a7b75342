"""Names and times in words, for pages, reports and mail alike."""
