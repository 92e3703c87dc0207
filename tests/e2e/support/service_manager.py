"""A stand-in for systemd's side of sd_notify(3) and sd_listen_fds(3): the main process and the descriptor store.

It runs the command in its arguments. SIGHUP restarts the service, and SIGTERM stops it.
"""
import ctypes
import os
import signal
import socket
import sys

PR_SET_CHILD_SUBREAPER = 36
FIRST_PASSED = 3


def say(text):
    os.write(2, f'manager: {text}\n'.encode())


class Service:
    def __init__(self):
        self.store = []
        self.main = 0
        self.restarts = False

    def start(self):
        self.main = os.fork()
        if self.main:
            return
        for index, (_, number) in enumerate(self.store):
            os.dup2(number, FIRST_PASSED + index)
        if self.store:
            os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS=str(len(self.store)))
        os.execv(sys.argv[1], sys.argv[1:])

    def stop(self, number, _frame):
        self.restarts = number == signal.SIGHUP
        os.kill(self.main, signal.SIGTERM)

    def handle(self, message, numbers):
        fields = dict(line.split('=', 1) for line in message.decode().splitlines())
        if 'MAINPID' in fields:
            self.main = int(fields['MAINPID'])
        if 'READY' in fields:
            say(f'main process {self.main} is up')
        if 'FDSTOREREMOVE' in fields:
            for entry in [entry for entry in self.store if entry[0] == fields['FDNAME']]:
                self.store.remove(entry)
                os.close(entry[1])
        for number in numbers:
            if 'FDSTORE' in fields:
                # A high number is out of the way of those that the next start passes.
                free = max([99] + [kept for _, kept in self.store]) + 1
                self.store.append((fields['FDNAME'], os.dup2(number, free, inheritable=False)))
            os.close(number)


def run():
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    inbox = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    inbox.bind(os.environ['NOTIFY_SOCKET'])
    inbox.settimeout(0.02)
    service = Service()
    service.start()
    signal.signal(signal.SIGHUP, service.stop)
    signal.signal(signal.SIGTERM, service.stop)
    while True:
        try:
            service.handle(*socket.recv_fds(inbox, 4096, 8)[:2])
        except socket.timeout:
            if os.waitpid(-1, os.WNOHANG)[0] != service.main:
                continue
            if not service.restarts:
                return
            service.restarts = False
            service.start()


run()
