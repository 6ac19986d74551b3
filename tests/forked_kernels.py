"""Real Jupyter kernels that start at once: each is forked from a process that has imported the slow libraries.

gridlib is not among those, so a chapter must still import all of it that it needs.
"""

import multiprocessing
import os
import sys

SLOW = ["ipykernel.kernelapp", "pandas", "scipy.stats", "sklearn.manifold", "torch._dynamo", "torchvision", __name__]


def serve(command, folder, environment):
    from ipykernel.kernelapp import launch_new_instance

    os.setsid()  # Jupyter signals a kernel's whole group
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    vars(sys.modules["__main__"]).pop("__file__", None)
    launch_new_instance(command[command.index("-f") :], parent_handle=os.getppid())


class Kernel:
    """Takes the place of `jupyter_client.launch_kernel`, and has what Jupyter asks of the process that it gives."""

    stdin = stdout = stderr = None

    def __init__(self, command, cwd, env, **_):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(SLOW)
        self.process = context.Process(target=serve, args=(command, cwd, env))
        self.process.start()
        while self.poll() is None and os.getpgid(self.process.pid) != self.process.pid:
            self.process.join(0.01)
        self.pid = self.process.pid

    def poll(self):
        return self.process.exitcode

    def wait(self):
        self.process.join()
        return self.poll()

    def send_signal(self, number):
        os.kill(self.pid, number)
