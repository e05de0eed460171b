"""The `pbfm` command. Each subcommand's module is imported only when it is called."""

import argparse
import importlib
import sys

from pbfm.errors import UserError

COMMANDS = {
    "train": ("train", "train a policy"),
    "eval": ("evaluate", "measure a policy: tracking, push, goal or reward"),
    "play": ("play", "watch and steer a policy in the browser, or write a video"),
    "export": ("export", "write a policy as a bundle for the robot"),
    "sim2sim": ("sim2sim", "check a bundle's runtime in plain MuJoCo"),
    "deploy": ("deploy", "run a bundle on a G1, real or simulated"),
    "simulate": ("simulate", "serve a simulated G1 over DDS, to rehearse on"),
    "teleop": ("teleop", "stream a motion file to the teleoperation socket"),
    "replay": ("replay", "run a deployment's recording through the runtime again"),
    "motions": ("motions", "inspect, convert, retarget or fetch motion files"),
    "terrain": ("terrain", "write the terrain's mesh and a picture of it"),
    "bench": ("bench", "time the environment and the learner on this machine"),
}


def main(argv: list[str] | None = None) -> int:
    """Run a subcommand. A failed check gives status 1; a user's mistake gives one message and status 2."""
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="pbfm", description="A perceptive behavioural foundation model for the Unitree G1."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, purpose) in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    module, _ = COMMANDS[parser.parse_args(argv[:1]).command]
    try:
        return importlib.import_module(f"pbfm.cli.{module}").main(argv[1:]) or 0
    except ModuleNotFoundError as error:
        print(f"pbfm: `pbfm {argv[0]}` needs the module {error.name}, which is not installed", file=sys.stderr)
        return 2
    except (UserError, OSError) as error:
        print(f"pbfm: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
