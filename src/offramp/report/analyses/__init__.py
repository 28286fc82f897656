"""The tables and charts that explain a study, a module for each part of the page."""
