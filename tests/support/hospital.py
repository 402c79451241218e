"""A laboratory and a reporting system that speak HL7 through hl7apy, which the node does not use."""

import itertools
import json
import socket
import threading
from dataclasses import replace
from datetime import date

from hl7apy.consts import VALIDATION_LEVEL
from hl7apy.mllp import AbstractHandler, MLLPServer
from hl7apy.parser import parse_message

from dicom_node.analysis.job import TrackedLesion
from dicom_node.results.folder import FINDINGS_FILE
from dicom_node.service.header import stored_header
from inference.domain.timeline import Timeline, TimePoint
from tests.support import network
from tests.support.service import Bench

TODAY = f"{date.today():%Y%m%d}"
PID = f"PID|1||{network.PATIENT_ID}^^^HOSP^MR||Doe^Jane||19500102|F"
IMPRESSION = ["Lesion 1: 12 mm | LR-4 ^ ~ & \\ ≥ 10 mm.\rPID|forged", "Liver 1500 mL."]
_numbers = itertools.count(1)


def message(kind, *segments, msh_tail=""):
    return "\r".join(
        [f"MSH|^~\\&|LAB|HOSP|LIVER_AI||{TODAY}0900||{kind}|M{next(_numbers)}|P|2.5.1{msh_tail}", *segments]
    )


def obx(code="1920-8^AST^LN", value="40", unit="U/L", status="F", day=TODAY, kind="NM"):
    return f"OBX|1|{kind}|{code}||{value}|{unit}|||||{status}|||{day}"


def oru(*observations, order="ORDER-1", pid=PID, **options):
    return message("ORU^R01^ORU_R01", pid, f"OBR|1||{order}|PANEL", *observations, **options)


def merge(retired, survivor=network.PATIENT_ID):
    pid = f"PID|1||{survivor}^^^HOSP^MR||Doe^Jane"
    return message("ADT^A40^ADT_A39", f"EVN|A40|{TODAY}", pid, f"MRG|{retired}^^^HOSP^MR")


def validated(text):
    parsed = parse_message(text, validation_level=VALIDATION_LEVEL.TOLERANT)
    parsed.validate()
    return parsed


def exchange(port, raw):
    """Sends one frame, and returns the answer's text. It is empty if the node closes the connection."""
    answer = b""
    with socket.create_connection((network.HOST, port), 60) as connection:
        connection.sendall(raw)
        while not answer.endswith(b"\x1c\r") and (chunk := connection.recv(4096)):
            answer += chunk
    return answer[1:-2].decode()


class Hospital(Bench):
    """The peer `lab` may send HL7. Each analysis has an impression, and one lesion of 10 mm for each image."""

    def __init__(self, folder, pacs=None):
        self.hl7_port = network.free_port()
        peers = {"lab": {"host": network.HOST, "sends_hl7": True}}
        super().__init__(folder, pacs, hl7={"port": self.hl7_port}, peers=peers)

    def tell(self, text, encoding="utf-8"):
        """The acknowledgement's code and text, once hl7apy has found it valid."""
        ack = parse_message(exchange(self.hl7_port, b"\x0b" + text.encode(encoding) + b"\x1c\r"))
        if text.startswith("MSH|"):
            assert ack.msa.msa_2.value == text.split("|")[9]
        if ack.msa.msa_2.value:
            ack.validate()
        return f"{ack.msa.msa_1.value} {ack.msa.msa_3.value}".strip()

    def run(self, job, limits):
        outcome = super().run(job, limits)
        (job.out / FINDINGS_FILE).write_text(json.dumps({"impression": IMPRESSION, "disclaimer": "Research only."}))
        points = TimePoint(date(2020, 1, 1), 15), TimePoint(stored_header(job.files[0]).study_date, 10 * len(job.files))
        return replace(outcome, lesions=(TrackedLesion(1, "1.2.3", (7,), None, Timeline(points)),))

    def reporting_system(self):
        """Lists the peer `ris`, and returns it."""
        system = ReportingSystem()
        threading.Thread(target=system.server.serve_forever, args=(0.02,)).start()
        self._stack.callback(system.server.server_close)
        self._stack.callback(system.server.shutdown)
        self.configure(peers={"ris": {"host": network.HOST, "hl7_port": system.port, "hl7_application": "RIS"}})
        return system


class ReportingSystem:
    """Keeps each ORU, and answers it with `code` for the message `answers_to`, by default that one."""

    def __init__(self):
        self.port, self.received, self.code, self.answers_to = network.free_port(), [], "AA", None
        system = self

        class Handler(AbstractHandler):
            def reply(self):
                system.received.append(self.incoming_message)
                number = system.answers_to or self.incoming_message.split("|")[9]
                return parse_message(message("ACK^R01^ACK", f"MSA|{system.code}|{number}")).to_mllp()

        self.server = MLLPServer(network.HOST, self.port, {"ORU^R01^ORU_R01": (Handler,)})
