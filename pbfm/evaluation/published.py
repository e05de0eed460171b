"""The published P-BFM figures (arXiv:2610.15833), and how our protocols and data differ from theirs."""

_WORLD = (
    "Every controller meets the same world: 5 ms physics, noisy sensors, varied gains, mass, friction and action "
    "delay, and the limits on joint targets that the robot's runtime applies. A trial starts at a random point of "
    "its tile and stays on that tile, re-entering across its flat rim."
)

FIGURES: dict[str, dict[str, dict[str, float]]] = {
    "tracking": {
        "P-BFM, published": {"joint_mae_rad": 0.13, "velocity_error_mps": 0.21, "heading_error_deg": 6.7},
        "UFO, published": {"joint_mae_rad": 0.16, "velocity_error_mps": 0.37, "heading_error_deg": 28.9},
    },
    "push": {"P-BFM, published": {"recovery_rate": 0.614}, "UFO, published": {"recovery_rate": 0.166}},
}

NOTES = {
    "tracking": (
        "Errors have no time alignment, and steps after a fall still count. A trial has fallen if its pelvis is ever "
        "more than 0.3 m lower over the ground than the reference's. Read joint error with the fall rate: a robot "
        "lying on the floor can score 0.13 rad.",
        "The published figures are for 994 SOMA motions on seven families by ten rows, in the authors' simulator, "
        "and give no fall rate. This report is for the clips and terrain listed below, so the two are not the same "
        "test.",
        _WORLD,
    ),
    "push": (
        "RR@5s: within 5 s of release, heading error is below 30° and velocity error at most 0.5 m/s, and both stay "
        "so until the end, for at least 1 s. The upright rate also requires that the robot never fell. The 0 N "
        "control appears under its own force only. The rule compares velocities step by step, so a walker that is "
        "out of step with its reference fails it unpushed: read every rate beside that control.",
        "The published rates are second-hand, for 281 windows of 180 SOMA motions, and do not name their force. This "
        "report is for the clips and terrain listed below, so the two are not the same test.",
        _WORLD,
    ),
    "goal": (
        "From standing, the robot has 4 s. It succeeds if its mean joint error over the last second is at most "
        "0.15 rad and it never fell. Goals are slow poses on both feet, chosen to differ from each other. The "
        "joint error at the start is what a robot that only stood still would score.",
        "No figure for goal reaching was published.",
        _WORLD,
    ),
    "reward": (
        "From standing, the robot follows each prompt for 6 s, and is scored on the last 5. A fall is a pelvis more "
        "than 0.3 m below standing height, which the floor and crouching tasks ask for.",
        "No figure for reward prompts was published, nor were the rewards' margins; these are ours.",
        _WORLD,
    ),
    "comparison": (
        "Each figure is the mean of the second evaluation less the first, trial by trial. An interval that leaves "
        "out zero marks a difference that the choice of clips is unlikely to explain.",
    ),
}
