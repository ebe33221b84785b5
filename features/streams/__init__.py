"""What is measured for each person in each frame: appearance, motion, the group and pose."""
