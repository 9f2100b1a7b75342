"""Every page that needs no spec, a folder for each part of the site, and what they all share."""
