"""The DDS topics: on the robot's network, or on loopback for the simulated G1."""

import socket
from typing import Any
from xml.sax.saxutils import quoteattr

from cyclonedds.core import DDSException, Policy, Qos
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from pbfm.errors import UserError, require
from pbfm.sim2real.unitree import messages

STATE, COMMAND, DEPTH = "rt/lowstate", "rt/lowcmd", "rt/pbfm/depth"
REQUEST, RESPONSE = "rt/api/motion_switcher/request", "rt/api/motion_switcher/response"
_TYPES = {
    STATE: messages.LowState,
    COMMAND: messages.LowCmd,
    DEPTH: messages.SimulatedDepth,
    REQUEST: messages.Request,
    RESPONSE: messages.Response,
}

ROBOT_DOMAIN, SIMULATED_DOMAIN = 0, 1
"""They differ so that a rehearsal on the robot's own computer cannot reach its motors."""
LOOPBACK = """
<General><Interfaces><NetworkInterface address="127.0.0.1" multicast="false"/></Interfaces>
<AllowMulticast>false</AllowMulticast></General>
<Discovery><ParticipantIndex>auto</ParticipantIndex><Peers><Peer address="127.0.0.1"/></Peers></Discovery>
"""


class Bus:
    """This process's place in DDS, of which it can have one. With no `interface`, it speaks on loopback alone."""

    def __init__(self, interface: str | None) -> None:
        domain, settings = SIMULATED_DOMAIN, LOOPBACK
        if interface is not None:
            names = [name for _, name in socket.if_nameindex()]
            require(interface in names, f"there is no network interface {interface!r}; there are {', '.join(names)}")
            domain = ROBOT_DOMAIN
            settings = f"<General><Interfaces><NetworkInterface name={quoteattr(interface)}/></Interfaces></General>"
        try:
            self._domain = Domain(domain, f'<CycloneDDS><Domain Id="any">{settings}</Domain></CycloneDDS>')
        except DDSException as error:
            raise UserError(f"DDS did not start on {interface or 'loopback'}; is it up? {error}") from error
        self._participant = DomainParticipant(domain)

    def reader(self, topic: str, kept: int = 1) -> DataReader:
        """Best effort, as Unitree's SDK has it. It holds only the last `kept` messages."""
        return DataReader(self._participant, self._topic(topic), Qos(Policy.History.KeepLast(kept)))

    def writer(self, topic: str) -> DataWriter:
        """Reliable, as Unitree's SDK has it, but never waiting for a reader."""
        return DataWriter(self._participant, self._topic(topic), Qos(Policy.Reliability.Reliable(0)))

    def _topic(self, name: str) -> Topic:
        return Topic(self._participant, name, _TYPES[name])


def take(reader: DataReader) -> Any:
    """The message that has come since the last call, or None."""
    samples = reader.take()
    return samples[0] if samples and samples[0].sample_info.valid_data else None
