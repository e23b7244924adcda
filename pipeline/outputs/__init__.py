"""Results as tables, files and pages. Users' text stays text in every one."""
