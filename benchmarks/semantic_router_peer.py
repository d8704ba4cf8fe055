"""Runs in the peer's environment: semantic-router on the same encoder in fp32, with its default settings.

It reads its skills and then batches of messages as JSON lines, and answers each batch with the seconds taken.
"""

import json
import logging
import os
import sys
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import numpy as np
import onnxruntime
from semantic_router import IndexedRouter, Route
from semantic_router.encoders import DenseEncoder
from tokenizers import Tokenizer

logging.disable(logging.WARNING)
folder, clock = Path(sys.argv[1]), getattr(time, sys.argv[2])
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(folder / "onnx/model.onnx", options)
tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
tokenizer.no_padding()


class MiniLM(DenseEncoder):
    name: str = "all-MiniLM-L6-v2"

    def __call__(self, docs: list[str]) -> list[list[float]]:
        vectors = []
        for doc in docs:
            ids = np.array([tokenizer.encode(doc).ids])
            feed = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            vector = session.run(None, feed)[0][0].mean(axis=0)
            vectors.append((vector / np.linalg.norm(vector)).tolist())
        return vectors


routes = [Route(name=skill["name"], utterances=skill["examples"]) for skill in json.loads(input())]
router = IndexedRouter(encoder=MiniLM(), routes=routes)
for line in sys.stdin:
    seconds = []
    for message in json.loads(line):
        began = clock()
        router(message)
        seconds.append(clock() - began)
    print(json.dumps(seconds), flush=True)
