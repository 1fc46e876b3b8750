"""A web server on loopback that notes what it is asked, and stands for any host that a test allows."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class WebServer(ThreadingHTTPServer):
    """Answers GET with `page`, and POST with its body. As a proxy, it answers inside a tunnel in the same way."""

    def __init__(self, page="the page"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.page, self.requests, self.port = page, [], self.server_port
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith("/moved/"):
            self.send_response(302)
            self.send_header("Location", self.path.removeprefix("/moved/"))
            self.end_headers()
        else:
            self._answer(self.server.page.encode())

    def do_POST(self):
        self._answer(self.rfile.read(int(self.headers["Content-Length"])))

    def do_CONNECT(self):
        self._answer(b"")
        self.close_connection = False

    def _answer(self, body):
        self.server.requests.append((self.requestline, dict(self.headers)))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
