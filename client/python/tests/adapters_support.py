"""The server, the bank's books and the faults that the tests of tools and adapters share."""

import atexit
import functools
import secrets
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

import remit
from remit.testing import DevServer

SMALL = 4200
LARGE = 90000  # needs approval


@functools.cache
def server():
    """One server for all these tests, which keep apart by their invoices."""
    dev = DevServer(Path(__file__).parent / "adapters_bundle", args=["--bank", "127.0.0.1:0"])
    atexit.register(dev.close)
    return dev


@functools.cache
def client_of(principal):
    return server().client(principal)


def fresh():
    return secrets.token_hex(6)


def payment(cents=SMALL, **more):
    return {"invoice": fresh(), "from": "ops", "to": "acme", "cents": cents, **more}


def books():
    found = []
    path = "/payments"
    while path:
        page = httpx.get(server().bank_url + path, trust_env=False).raise_for_status().json()
        found += page["payments"]
        path = page.get("next")
    return found


def paid(params):
    """Count the payments of an invoice in the bank's own books."""
    return sum(line["invoice"] == params["invoice"] for line in books())


def approve(intent_id):
    approver = client_of("approver")
    return approver.approve(approver.get(intent_id))


def reject(intent_id, **options):
    approver = client_of("approver")
    return approver.reject(approver.get(intent_id), note="no", **options)


@contextmanager
def losing_replies(method, times=1000):
    """Give a client of the payer whose first requests of one method reach Remit, and get no reply."""
    lost = []

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            headers = {name: self.headers[name] for name in ("Authorization", "Content-Type")}
            reply = httpx.post(server().url + self.path, content=body, headers=headers, timeout=60, trust_env=False)
            if self.path == method.path and len(lost) < times:
                lost.append(reply)
                return
            self.send_response(reply.status_code)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(reply.content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{proxy.server_port}"
        try:
            with remit.Client(url, token=server().tokens["payer"], retry_for=0) as client:
                yield client
        finally:
            proxy.shutdown()
    assert lost
