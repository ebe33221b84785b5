"""From frames to people with identities, without looking ahead; and the hindsight that stitches their tracks."""
