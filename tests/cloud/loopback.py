"""Runs a command beside a small web server, its twin under TLS, and a proxy, all on 127.0.0.1.

network_test.cc finds them, and the private certificate authority, in its environment.
"""

import contextlib
import http.server
import select
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import zlib
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "scripts"))
from bucket_server import HOST, isolated_environment  # noqa: E402


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length or len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class Site(Handler):
    def do_GET(self):
        if self.path == "/cut":
            self.reply(200, b"half", length=8)
            self.close_connection = True
        elif self.path == "/stall":
            self.reply(200, b"half", length=8)
            self.rfile.read()
        elif self.path == "/moved":
            self.reply(302, Location="/elsewhere")
        elif self.path == "/large":
            self.reply(200, bytes(17 << 20))
        else:
            self.reply(200, self.path.encode(), Connection_From=self.client_address[1])

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(200, f"{len(body)} {zlib.adler32(body)}".encode())


class Proxy(Handler):
    """Answers plain requests itself. It tunnels to the TLS server, whatever is asked for."""

    def do_GET(self):
        self.reply(200, f"proxied {self.path}".encode())

    def do_CONNECT(self):
        if "Proxy-Authorization" not in self.headers:
            return self.reply(407)
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        with socket.create_connection(self.server.destination) as onward:
            other = {onward: self.connection, self.connection: onward}
            while True:
                ready = select.select(list(other), [], [])[0][0]
                if not (data := ready.recv(1 << 16)):
                    return
                other[ready].sendall(data)


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def server_bind(self):
        # The base class would also look up this machine's name.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def handle_error(self, *_):
        """Clients hang up on purpose."""


def certify(folder, name, *options):
    key, certificate = folder / f"{name}.key", folder / f"{name}.pem"
    command = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256".split()
    command += ["-subj", f"/CN={name}", "-keyout", key, "-out", certificate, *options]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        authority, authority_key = certify(Path(folder), "authority")
        signed = ["-CA", authority, "-CAkey", authority_key]
        names = ["-addext", f"subjectAltName=IP:{HOST},DNS:store.invalid"]
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*certify(Path(folder), "site", *signed, *names))

        plain, secure, proxy = (Server((HOST, 0), handler) for handler in (Site, Site, Proxy))
        secure.socket = tls.wrap_socket(secure.socket, True, do_handshake_on_connect=False)
        proxy.destination = secure.server_address
        for server in (plain, secure, proxy):
            threading.Thread(target=server.serve_forever, daemon=True).start()
        # Bound, so that nothing else takes the port, but not listening.
        closed = stack.enter_context(socket.socket())
        closed.bind((HOST, 0))

        environment = isolated_environment() | {
            "LOOPBACK_HTTP": f"http://{HOST}:{plain.server_address[1]}",
            "LOOPBACK_HTTPS": f"https://{HOST}:{secure.server_address[1]}",
            "LOOPBACK_PROXY": f"{HOST}:{proxy.server_address[1]}",
            "LOOPBACK_CLOSED": f"http://{HOST}:{closed.getsockname()[1]}",
            "LOOPBACK_AUTHORITY": str(authority),
        }
        return subprocess.run(sys.argv[1:], env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
