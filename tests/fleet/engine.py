"""ClickHouse's current engine behind as much of its HTTP interface as profd uses.

The engine is the library of the npm package chdb. It has no users, TLS or other nodes.
usage: engine.py LIBCHDB CONFIG PORT
"""

import ctypes
import gzip
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

POINTER, TEXT, SIZE = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t
SIGNATURES = {
    "chdb_connect": (ctypes.POINTER(POINTER), ctypes.c_int, ctypes.POINTER(TEXT)),
    "chdb_query_n": (POINTER, POINTER, TEXT, SIZE, TEXT, SIZE),
    "chdb_result_error": (TEXT, POINTER),
    "chdb_result_buffer": (POINTER, POINTER),
    "chdb_result_length": (SIZE, POINTER),
    "chdb_destroy_query_result": (None, POINTER),
}
NOT_SETTINGS = {"query", "wait_end_of_query"}


class Engine:
    def __init__(self, library, config):
        self.library = ctypes.CDLL(library)
        for name, (result, *arguments) in SIGNATURES.items():
            function = getattr(self.library, name)
            function.restype, function.argtypes = result, arguments
        words = [b"clickhouse", b"--path=data", b"--config-file=" + config.encode()]
        self.connection = self.library.chdb_connect(len(words), (TEXT * len(words))(*words))[0]

    def run(self, sql):
        result = self.library.chdb_query_n(self.connection, sql, len(sql), b"TSV", len(b"TSV"))
        try:
            if error := self.library.chdb_result_error(result):
                raise ValueError(error)
            size = self.library.chdb_result_length(result)
            return ctypes.string_at(self.library.chdb_result_buffer(result), size)
        finally:
            self.library.chdb_destroy_query_result(result)


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        parameters = dict(parse_qsl(urlsplit(self.path).query))
        body = self.rfile.read(int(self.headers["Content-Length"]))
        for name in parameters.keys() - NOT_SETTINGS:
            self.server.engine.run(f"SET {name} = {parameters[name]}".encode())
        if "query" not in parameters:
            return self.server.engine.run(body)
        Path("rows").write_bytes(gzip.decompress(body))
        insert = parameters["query"].replace(" FORMAT ", " FROM INFILE 'rows' FORMAT ")
        return self.server.engine.run(insert.encode())

    def do_POST(self):
        try:
            status, body = 200, self.answer()
        except ValueError as error:
            status, body = 500, error.args[0]
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    engine = Engine(*sys.argv[1:3])
    server = HTTPServer(("127.0.0.1", int(sys.argv[3])), Handler)
    server.engine = engine
    server.serve_forever()
