"""As much of the Hugging Face hub's HTTP interface as uploads and downloads use."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.created, self.heads, self.commits, self.large_files = {}, {}, {}, {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def commit(self, repo, files):
        oid = hashlib.sha1(repr((repo, len(self.commits))).encode()).hexdigest()
        self.commits[oid], self.heads[repo] = files, oid
        return oid

    def files(self, repo):
        return self.commits.get(self.heads.get(repo), {})


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def reply(self, body, status=200, headers=()):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        if tree := re.match(r"/api/models/(.+)/tree/", path):
            files = hub.files(tree[1]).items()
            return self.reply(
                [{"type": "file", "path": n, "size": len(d), "oid": n} for n, d in files]
            )
        if (repo := path.removeprefix("/api/models/")) in hub.created:
            created = hub.created[repo]
            private = bool(created.get("private")) or created.get("visibility") == "private"
            files = [{"rfilename": name} for name in hub.files(repo)]
            return self.reply({"id": repo, "private": private, "siblings": files})
        if found := re.fullmatch(r"/(.+)/resolve/([^/]+)/(.+)", path):
            repo, revision, name = found.groups()
            oid = hub.heads.get(repo) if revision == "main" else revision
            if (data := hub.commits.get(oid, {}).get(name)) is not None:
                etag = hashlib.sha256(data).hexdigest()
                return self.reply(data, headers={"X-Repo-Commit": oid, "ETag": f'"{etag}"'})
        return self.reply({}, 404, {"X-Error-Code": "EntryNotFound"})

    do_HEAD = do_GET

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def do_PUT(self):
        self.server.large_files[self.path.rpartition("/")[2]] = self.body()
        self.reply({})

    def do_POST(self):
        hub, path, body = self.server, urlsplit(self.path).path, self.body()
        if commit := re.match(r"/api/models/(.+)/commit/", path):
            oid = hub.commit(commit[1], self.changed(dict(hub.files(commit[1])), body))
            return self.reply(
                {"commitOid": oid, "commitUrl": f"{hub.url}/{commit[1]}/commit/{oid}"}
            )
        request = json.loads(body)
        if path == "/api/repos/create":
            repo = f"{request['organization']}/{request['name']}"
            hub.created.setdefault(repo, request)
            return self.reply({"url": f"{hub.url}/{repo}"})
        if "/preupload/" in path:
            files = [
                {"path": f["path"], "uploadMode": "lfs" if f["size"] > 10_000 else "regular"}
                for f in request["files"]
            ]
            return self.reply({"files": [file | {"shouldIgnore": False} for file in files]})
        if path.endswith("/objects/batch"):
            objects = [
                item | {"actions": {"upload": {"href": f"{hub.url}/large/{item['oid']}"}}}
                for item in request["objects"]
            ]
            return self.reply({"objects": objects, "transfer": "basic"})
        return self.reply({})

    def changed(self, files, body):
        for line in map(json.loads, body.splitlines()):
            value = line["value"]
            if line["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                files[value["path"]] = self.server.large_files[value["oid"]]
            elif line["key"] == "deletedFile":
                del files[value["path"]]
        return files
