"""How results are put into words, alike in the report and in the terminal."""

from collections.abc import Mapping
from typing import Any

LABELS = {
    "upright_recovery_rate": ("RR@5s, no fall", "{:.1%}"),
    "recovery_rate": ("RR@5s", "{:.1%}"),
    "success_rate": ("Reached", "{:.1%}"),
    "reward": ("Reward", "{:.3f}"),
    "fall_rate": ("Falls", "{:.1%}"),
    "joint_mae_rad": ("Joint error (rad)", "{:.3f}"),
    "velocity_error_mps": ("Velocity error (m/s)", "{:.3f}"),
    "heading_error_deg": ("Heading error (°)", "{:.1f}"),
    "foot_slip_mps": ("Foot slip (m/s)", "{:.3f}"),
    "height_error_m": ("Height error (m)", "{:.3f}"),
    "start_mae_rad": ("Joint error at the start (rad)", "{:.3f}"),
    "upright_s": ("Upright (s)", "{:.2f}"),
    "estimator_error_mps": ("Estimator error (m/s)", "{:.3f}"),
    "recovery_s": ("Recovery (s)", "{:.2f}"),
    "impulse_ns": ("Impulse (N s)", "{:.1f}"),
}
"""Each measure's heading and format, most important first."""

type Groups = Mapping[str, Mapping[str, Any]]


def figure(key: str, value: float, signed: bool) -> str:
    """A measure's value. A difference is `signed`, so that it cannot be taken for a rate."""
    return LABELS[key][1].replace(":", ":+z" if signed else ":").format(value)


def measures(groups: Groups) -> list[str]:
    """Those that any group has, in the order of `LABELS`."""
    return [key for key in LABELS if any(key in group for group in groups.values())]


def group_title(key: str) -> str:
    return "force (N)" if key == "by_force" else key.removeprefix("by_")


def warnings(summary: Mapping[str, Any]) -> list[str]:
    """Whatever would make a reader misjudge the figures."""
    if "compared" in summary:
        return [f"{side['controller']}: {text}" for side in summary["compared"].values() for text in warnings(side)]
    broke = summary.get("diverged_rate", 0)
    lying = summary.get("recovery_rate", 0) - summary.get("upright_recovery_rate", 0)
    texts = {
        "This evaluation was cut short. These are the trials that finished.": not summary["complete"],
        f"In {broke:.1%} of trials the targets or the simulation were not finite. Those count as falls.": broke,
        f"{lying:.1%} of trials pass RR@5s although the robot fell. Go by the rate with no fall.": lying,
    }
    return [text for text, applies in texts.items() if applies]


def verdict(summary: Mapping[str, Any]) -> str:
    """Of sim-to-sim."""
    outcome = f"FAILED: {'; '.join(summary['failures'])}." if summary["failures"] else "Passed."
    difference = f"The largest difference from the training policy is {summary['max_action_error']:.1e}."
    return f"{outcome} {difference} The sweeps are not judged."


def push_note(settings: Mapping[str, Any]) -> str:
    degrees = settings["direction"]
    way = "in a random direction" if degrees is None else f"{degrees:g}° anticlockwise from straight ahead"
    return (
        f"While the robot follows a clip, a horizontal force acts on its {settings['body']} for "
        f"{settings['duration']:g} s from {settings['time']:g} s, {way}. A push is named for where it drives the robot."
    )


def sampling_note(summary: Mapping[str, Any]) -> str:
    note = f"{len(summary['windows'])} of {summary['windows_available']} windows were sampled."
    return note + (f" Skipped as too short: {', '.join(skipped)}." if (skipped := summary["skipped_clips"]) else "")


def half_failure_forces(summary: Mapping[str, Any]) -> dict[str, str]:
    words = {None: f"above {summary['settings']['search_force']:g} N", 0: "fails unpushed"}
    return {way: words.get(force) or f"{force:.0f} N" for way, force in summary["half_failure_force_n"].items()}
