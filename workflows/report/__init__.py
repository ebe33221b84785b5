"""results/report.html: one page for a whole study."""
