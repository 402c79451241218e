"""Stands in for a reporting system in the trial: prints each HL7 message, and acknowledges it."""

import socketserver
import sys


class Handler(socketserver.BaseRequestHandler):
    """The node sends one message on each connection."""

    def handle(self) -> None:
        frame = b""
        while not frame.endswith(b"\x1c\r"):
            if not (chunk := self.request.recv(65536)):
                return
            frame += chunk
        sys.stdout.buffer.write(frame[1:-2].replace(b"\r", b"\n") + b"\n")
        sys.stdout.flush()
        control_id = frame.split(b"|")[9]
        self.request.sendall(b"\x0bMSH|^~\\&|RIS||||||ACK|1|P|2.5.1\rMSA|AA|%b\r\x1c\r" % control_id)


if __name__ == "__main__":
    socketserver.ThreadingTCPServer((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
