"""A small server that saves the path of each POST as an order: `server.py NORMAL|FULL`, for SQLite's `synchronous`."""

import socket
import sqlite3
import sys

database = sqlite3.connect("shop.db", isolation_level=None)
database.execute(f"PRAGMA synchronous = {sys.argv[1]}")
listener = socket.create_server(("127.0.0.1", 8000))
while True:
    client, _ = listener.accept()
    with client, client.makefile() as request:
        method, path, _ = request.readline().split()
        while request.readline().strip():
            pass
        answer = "up"
        if method == "POST":
            database.execute("INSERT INTO orders VALUES (?)", [path[1:]])
            answer = f"saved {path[1:]}"
        client.sendall(f"HTTP/1.0 200 OK\r\n\r\n{answer}\n".encode())
