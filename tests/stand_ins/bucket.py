"""A stand-in for Google Cloud Storage on loopback: the part of its JSON API that gcsfs and TensorStore use."""

import email
import itertools
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self):
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        match = re.search(r"/b/([^/]+)(/o/?)?(.*)", url.path)
        with self.server.lock:
            status, body, headers = self.route(match[2], unquote(match[3])) if match else (404, {}, {})
        if status >= 400:
            body = {"error": {"code": status, "message": "Not Found" if status == 404 else "Precondition Failed"}}
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body), "Content-Type": "application/json"} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def route(self, objects, name):
        if not objects:
            return 200, {"kind": "storage#bucket", "name": "bucket"}, {}
        if self.command in ("POST", "PUT"):
            return self.upload()
        if not name:
            return 200, self.listing(), {}
        if name not in self.server.objects:
            return 404, {}, {}
        data, generation = self.server.objects[name]
        if not self.precondition_holds(name):
            return 412, {}, {}
        if self.query.get("ifGenerationNotMatch") == str(generation):
            return 304, b"", {}
        if self.command == "DELETE":
            del self.server.objects[name]
            return 204, b"", {}
        if self.query.get("alt") != "media":
            return 200, self.resource(name), {}
        headers = {"x-goog-generation": generation, "x-goog-metageneration": 1}
        if not (wanted := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))) or not data:
            return 200, data, headers
        first = int(wanted[1]) if wanted[1] else max(len(data) - int(wanted[2]), 0)
        part = data[first : int(wanted[2]) + 1 if wanted[1] and wanted[2] else None]
        return 206, part, headers | {"Content-Range": f"bytes {first}-{first + len(part) - 1}/{len(data)}"}

    def upload(self):
        name, data, kind = self.query.get("name"), self.body, self.query.get("uploadType")
        if kind == "multipart":
            message = email.message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + data)
            description, content = message.get_payload()
            name, data = json.loads(description.get_payload())["name"], content.get_payload(decode=True)
        elif kind == "resumable":
            self.server.uploads.append([name or json.loads(data)["name"], b""])
            location = f"{self.server.url}/upload/storage/v1/b/bucket/o?upload_id={len(self.server.uploads) - 1}"
            return 200, {}, {"Location": location}
        elif "upload_id" in self.query:
            upload = self.server.uploads[int(self.query["upload_id"])]
            upload[1] += data
            name, data = upload
            if self.headers["Content-Range"].endswith("*"):
                return 308, b"", {"Range": f"bytes=0-{len(data) - 1}"}
        if not self.precondition_holds(name):
            return 412, {}, {}
        self.server.objects[name] = data, next(self.server.generations)
        return 200, self.resource(name), {}

    def precondition_holds(self, name):
        return self.query.get("ifGenerationMatch") in (None, str(self.server.objects.get(name, (b"", 0))[1]))

    def listing(self):
        prefix, items, folders = self.query.get("prefix", ""), [], set()
        for name in sorted(self.server.objects):
            head, slash, _ = name.removeprefix(prefix).partition("/")
            if name.startswith(prefix) and slash and self.query.get("delimiter"):
                folders.add(f"{prefix}{head}/")
            elif name.startswith(prefix):
                items.append(self.resource(name))
        return {"kind": "storage#objects", "items": items, "prefixes": sorted(folders)}

    def resource(self, name):
        data, generation = self.server.objects[name]
        times = dict.fromkeys(("timeCreated", "updated"), "2020-01-01T00:00:00.000Z")
        numbers = {"size": str(len(data)), "generation": str(generation), "metageneration": "1"}
        return {"kind": "storage#object", "bucket": "bucket", "name": name} | times | numbers


@contextmanager
def serve():
    """Yields the server. Its `environment` points each client library at it, and at no real address or credentials."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.objects, server.uploads, server.generations, server.lock = {}, [], itertools.count(1), threading.Lock()
        server.handle_error = lambda *_: None  # killed clients drop their connections
        address = f"127.0.0.1:{server.server_port}"
        server.url = f"http://{address}"
        server.environment = {
            "STORAGE_EMULATOR_HOST": server.url,
            "FSSPEC_GCS_TOKEN": "anon",
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
            "TENSORSTORE_GCS_BACKEND": "gcs",
            "TENSORSTORE_GCS_HTTP_URL": server.url,
            "TENSORSTORE_GCS_HTTP_VERSION": "1.1",
            "GOOGLE_AUTH_TOKEN_FOR_TESTING": "none",
            "GOOGLE_APPLICATION_CREDENTIALS": "/nonexistent",
            "NO_GCE_CHECK": "true",
            **dict.fromkeys(("GCE_METADATA_ROOT", "GCE_METADATA_HOST", "GCE_METADATA_IP"), address),
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
