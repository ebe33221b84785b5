"""Training the event detector, turning its logits into events, and scoring those."""
