"""A saved model in use: labels, timelines, streams, overlays and ONNX."""
