"""Serves all-MiniLM-L6-v2 on loopback, in OpenAI's embeddings format, and prints its base URL."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256

model = onnxruntime.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
tokenizer.no_padding()
tokenizer.enable_truncation(MAX_TOKENS)


def embed(tokens: list[int]) -> list[float]:
    """The mean of the tokens' vectors, as the model was trained to be used."""
    ids = np.array([tokens], dtype=np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    mean = model.run(None, inputs)[0][0].mean(axis=0)
    return [float(part) for part in mean / np.linalg.norm(mean)]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        tokens = [tokenizer.encode(text).ids for text in texts]
        data = [{"index": index, "embedding": embed(ids)} for index, ids in enumerate(tokens)]
        body = json.dumps({"data": data, "usage": {"prompt_tokens": sum(map(len, tokens))}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()
