"""The published P-BFM figures (arXiv:2610.15833), and how our protocols and data differ from theirs."""

_WORLD = (
    "Every controller meets the same world: 5 ms physics, noisy sensors, varied gains, mass, friction and action "
    "delay, and the limits on joint targets that the robot's runtime applies. A trial starts at a random point of "
    "its square tile of terrain and stays on it, re-entering across its flat rim."
)

_FALL = "A trial has fallen if its pelvis is ever more than 0.3 m lower over the ground than the reference's."
_ERRORS = (
    "Errors have no time alignment, and steps after a fall still count. Read joint error with the fall rate: a robot "
    f"lying on the floor can score 0.13 rad. {_FALL}"
)
_PUBLISHED = "P-BFM is the published policy, UFO its baseline, and SOMA the motion data set that both were tested on."

FIGURES: dict[str, dict[str, dict[str, float]]] = {
    "tracking": {
        "P-BFM, published": {"joint_mae_rad": 0.13, "velocity_error_mps": 0.21, "heading_error_deg": 6.7},
        "UFO, published": {"joint_mae_rad": 0.16, "velocity_error_mps": 0.37, "heading_error_deg": 28.9},
    },
    "push": {"P-BFM, published": {"recovery_rate": 0.614}, "UFO, published": {"recovery_rate": 0.166}},
}

NOTES = {
    "tracking": (
        _ERRORS,
        "The published figures are for 994 SOMA motions on seven families by ten rows, in the authors' simulator, "
        "and give no fall rate. This report is for the clips and terrain listed below, so the two are not the same "
        f"test. {_PUBLISHED}",
        _WORLD,
    ),
    "sim-to-sim": (
        _ERRORS,
        "The robot's own runtime drives one plain MuJoCo world: 2 ms physics, nominal gains, sensors free of noise, "
        "and depth that passes through the real camera's alignment. The sweeps each change one thing.",
    ),
    "push": (
        "RR@5s: within 5 s of release, heading error is below 30° and velocity error at most 0.5 m/s, and both stay "
        "so until the end, for at least 1 s. A robot lying still can pass that rule, so the first rate, and the time "
        f"to recover, count only trials with no fall. {_FALL}",
        "The 0 N control appears under its own force only. The rule compares velocities step by step, so a walker that "
        "is out of step with its reference fails it unpushed: read every rate beside that control.",
        "The published rates are second-hand, for 281 windows of 180 SOMA motions, and do not name their force. This "
        f"report is for the clips and terrain listed below, so the two are not the same test. {_PUBLISHED}",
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
        "A signed figure is the mean of the second evaluation minus the first, trial by trial; for a rate, it is in "
        "percentage points. An interval that leaves out zero marks a difference that chance is unlikely to explain.",
    ),
}
