"""Networks, losses, replay, the learner and the frozen policy."""
