"""Reading and writing video files and folders of frames."""
