"""Piper and Whisper behind OpenAI's two audio routes."""

import io
import json
import wave
from email import message_from_bytes
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice
from transformers import pipeline
from web import Handler

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
WHISPER_RATE = 16_000

piper = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json")))
whisper = pipeline("automatic-speech-recognition", "openai/whisper-tiny")


def speak(text: str) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as recording:
        piper.synthesize_wav(text, recording)
    return file.getvalue()


def transcribe(file: bytes) -> str:
    with wave.open(io.BytesIO(file)) as recording:
        samples = np.frombuffer(recording.readframes(recording.getnframes()), np.int16) / 32768
        moments = np.arange(0, len(samples), recording.getframerate() / WHISPER_RATE)
    return str(whisper(np.interp(moments, np.arange(len(samples)), samples).astype(np.float32))["text"])


class Voices(Handler):
    def do_POST(self) -> None:
        if self.path == "/audio/speech":
            return self.reply_bytes(
                200, [("content-type", "audio/wav")], speak(json.loads(self.body())["input"])
            )
        form: Any = message_from_bytes(
            f"Content-Type: {self.headers['content-type']}\r\n\r\n".encode() + self.body()
        )
        (file,) = (part for part in form.get_payload() if part.get_filename())
        self.reply(200, {"text": transcribe(file.get_payload(decode=True))})
