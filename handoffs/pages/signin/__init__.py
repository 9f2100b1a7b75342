"""Signing in: Handrail's rules and words, fitted to django-allauth."""
