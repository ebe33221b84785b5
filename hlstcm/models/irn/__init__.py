"""The Interaction Relational Network (Perez, Liu and Kot): relations between pairs of joints."""
