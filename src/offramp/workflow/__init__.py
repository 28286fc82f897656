"""What joins the rules to the library: what a job depends on, and how it runs."""
