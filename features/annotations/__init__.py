"""Events in the files of annotation tools and spreadsheets, in and out."""
