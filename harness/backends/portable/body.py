"""Runs the function that is pickled in its argument. There is no fork on Windows, and none that is safe on macOS."""

import pickle
import sys

if __name__ == "__main__":
    sys.path[:], body = pickle.loads(bytes.fromhex(sys.argv[1]))
    pickle.loads(body)()
