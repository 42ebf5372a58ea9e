"""Runs the command in its arguments for each connection, as inetd does.

Standard input is the listening socket. Standard output is a socket to the test: a byte on it cuts
every connection and is answered, and its end ends this program, and with it the machine.
"""

import contextlib
import os
import socket
import subprocess
import sys
import threading

connections: set[socket.socket] = set()


def serve(connection: socket.socket) -> None:
    with connection:
        subprocess.run(
            sys.argv[1:], stdin=connection.fileno(), stdout=connection.fileno(), check=False
        )
    connections.discard(connection)


def accept(listener: socket.socket) -> None:
    while True:
        connection, _ = listener.accept()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connections.add(connection)
        threading.Thread(target=serve, args=[connection], daemon=True).start()


threading.Thread(target=accept, args=[socket.socket(fileno=0)], daemon=True).start()
os.write(1, b".")
while os.read(1, 1):
    for each in connections.copy():
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
    os.write(1, b".")
