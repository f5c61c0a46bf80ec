"""Code that tests in several directories share."""
