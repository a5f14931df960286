"""Sends a console's events to one process as Windows does: on a new thread, in `CtrlRoutine`."""

import ctypes
import subprocess
import sys

assert sys.platform == "win32"

CTRL_C_EVENT, CTRL_CLOSE_EVENT = 0, 2
PROCESS_ALL_ACCESS = 0x1FFFFF
CLOSING_MILLISECONDS = 5000

kernel = ctypes.WinDLL("kernel32")
kernel.OpenProcess.restype = kernel.CreateRemoteThread.restype = ctypes.c_void_p


def send(run: subprocess.Popen[str], event: int) -> ctypes.c_void_p:
    process = ctypes.c_void_p(kernel.OpenProcess(PROCESS_ALL_ACCESS, False, run.pid))
    # A system library has the same address in every process.
    routine, argument = ctypes.WinDLL("kernelbase").CtrlRoutine, ctypes.c_void_p(event)
    thread = kernel.CreateRemoteThread(process, None, 0, routine, argument, 0, None)
    assert thread, "cannot start a thread in the run"
    return ctypes.c_void_p(thread)


def press_ctrl_c(run: subprocess.Popen[str]) -> None:
    send(run, CTRL_C_EVENT)


def close_window(run: subprocess.Popen[str]) -> None:
    """Windows ends the process once its handler has returned, or has had five seconds."""
    kernel.WaitForSingleObject(send(run, CTRL_CLOSE_EVENT), CLOSING_MILLISECONDS)
    run.kill()
