"""One short conversation, in the layout of each format and vendor."""

import gzip
import io
import json
import struct
import zipfile

TURNS = [(0.0, 1.5, 0, "Good morning."), (2.25, 3.0, 1, "Hello there."), (64.5, 65.75, 0, "Shall we?")]
WORDS = [
    (0.0, 0.5, 0, "Good"),
    (0.75, 1.5, 0, "morning."),
    (2.25, 2.5, 1, "Hello"),
    (2.5, 3.0, 1, "there."),
    (64.5, 65.0, 0, "Shall"),
    (65.25, 65.75, 0, "we?"),
]
NAMES = ("Ann Lee", "José")


def make_items(rows, text="text", speaker="speaker", label="SPEAKER_0{}".format, time=float):
    return [{"start": time(a), "end": time(b), speaker: label(s), text: t} for a, b, s, t in rows]


def to_milliseconds(seconds):
    return round(seconds * 1000)


def format_timestamp(seconds, mark="."):
    return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}".replace(".", mark)


def make_aws_items(key, label):
    items = []
    for start, end, speaker, text in WORDS:
        word = {"start_time": str(start), "end_time": str(end), key: label(speaker)}
        items.append({**word, "type": "pronunciation", "alternatives": [{"content": text.rstrip(".?")}]})
        if text[-1] in ".?":
            items.append(
                {"type": "punctuation", key: label(speaker), "alternatives": [{"content": text[-1]}]}
            )
    return items


def make_google_result(rows, edge, speaker=None, **fields):
    words = [
        ({f"start{edge}": f"{a}s"} if a else {})
        | {f"end{edge}": f"{b}s", "word": text}
        | ({speaker: s + 1 if speaker == "speakerTag" else str(s + 1)} if speaker else {})
        for a, b, s, text in rows
    ]
    return {"alternatives": [{"transcript": "...", "words": words}], **fields}


def select_speaker(rows, speaker):
    return [row for row in rows if row[2] == speaker]


def make_elevenlabs_words(rows):
    words = [{**word, "type": "word"} for word in make_items(rows, speaker="speaker_id")]
    spacing = {"text": " ", "start": 1.5, "end": 2.25, "type": "spacing", "speaker_id": "SPEAKER_00"}
    laughter = {"text": "(laughter)", "start": 9.0, "end": 12.0, "type": "audio_event", "speaker_id": None}
    return [*words[:2], spacing, laughter, *words[2:]]


def make_deepgram_channel(rows, **options):
    return {"alternatives": [{"words": make_items(rows, "punctuated_word", **options)}]}


def format_textgrid(tiers, short=False):
    rows = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    rows += ["xmin = 0", "xmax = 70", "tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, intervals) in enumerate(tiers.items(), 1):
        rows += [f"item [{number}]:", 'class = "IntervalTier"', f'name = "{name}"', "xmin = 0", "xmax = 70"]
        rows += [f"intervals: size = {len(intervals)}"]
        for count, (start, end, *_, text) in enumerate(intervals, 1):
            rows += [f"intervals [{count}]:", f"xmin = {start}", f"xmax = {end}", f'text = "{text}"']
    if short:
        rows[3:] = [row.rpartition(" = ")[2].removeprefix("tiers? ") for row in rows[3:] if row[-1] != ":"]
    return "\n".join(rows) + "\n"


def format_binary_textgrid(tiers):
    def encode_text(value):
        if value.isascii():
            return struct.pack(">H", len(value)) + value.encode()
        return struct.pack(">HH", 0xFFFF, len(value)) + value.encode("utf-16-be")

    data = b"ooBinaryFile\x08TextGrid" + struct.pack(">ddBI", 0, 70, 1, len(tiers) + 1)
    for name, intervals in tiers.items():
        data += b"\x0cIntervalTier" + encode_text(name) + struct.pack(">ddI", 0, 70, len(intervals))
        data += b"".join(struct.pack(">dd", a, b) + encode_text(label) for a, b, *_, label in intervals)
    return (
        data + b"\x08TextTier" + encode_text("bell") + struct.pack(">ddId", 0, 70, 1, 3) + encode_text("ding")
    )


def format_elan():
    slots = [
        '<TIME_SLOT TIME_SLOT_ID="ts{0}" TIME_VALUE="{0}"/>'.format(to_milliseconds(t))
        for row in TURNS
        for t in row[:2]
    ]
    tiers = []
    for speaker, name in enumerate(NAMES):
        tiers.append(f'<TIER TIER_ID="tx@{speaker}" PARTICIPANT="{name}">')
        for a, b, _, text in select_speaker(TURNS, speaker):
            start, end = to_milliseconds(a), to_milliseconds(b)
            refs = f'ANNOTATION_ID="a{start}" TIME_SLOT_REF1="ts{start}" TIME_SLOT_REF2="ts{end}"'
            value = f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>"
            tiers.append(
                f"<ANNOTATION><ALIGNABLE_ANNOTATION {refs}>{value}</ALIGNABLE_ANNOTATION></ANNOTATION>"
            )
        tiers.append("</TIER>")
    gloss = (
        '<TIER TIER_ID="ft" PARENT_REF="tx@0"><ANNOTATION><REF_ANNOTATION ANNOTATION_REF="a0"/></ANNOTATION>'
    )
    head = (
        '<?xml version="1.0" encoding="UTF-8"?>',
        "<ANNOTATION_DOCUMENT>",
        '<HEADER TIME_UNITS="milliseconds"/>',
    )
    rows = *head, "<TIME_ORDER>", *slots, "</TIME_ORDER>", *tiers, gloss, "</TIER></ANNOTATION_DOCUMENT>"
    return "\n".join(rows)


def format_cues(template, mark="."):
    return "\n".join(
        f"{number}\n{format_timestamp(a, mark)} --> {format_timestamp(b, mark)}\n"
        f"{template.format(name=NAMES[s], s=s, text=text)}\n"
        for number, (a, b, s, text) in enumerate(TURNS, 1)
    )


def format_teams_time(seconds):
    return f"0:{seconds // 60:.0f}:{seconds % 60 // 1:.0f}.{seconds % 1 * 1000:.0f}"


def format_docx(paragraphs):
    """A Word document. A newline in a paragraph becomes a line break."""
    body = "".join(
        '<w:p><w:pPr><w:tabs><w:tab w:val="left"/></w:tabs></w:pPr><w:r>'
        + "<w:br/>".join(f"<w:t>{line}</w:t>" for line in paragraph.split("\n"))
        + "</w:r></w:p>"
        for paragraph in paragraphs
    )
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        document = f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>'
        archive.writestr(zipfile.ZipInfo("word/document.xml"), document)
    return buffer.getvalue()


def split_punctuation(text):
    return (text[:-1], text[-1]) if text[-1] in ".?" else (text, "")


def make_speechmatics_results():
    for start, end, speaker, text in WORDS:
        for kind, content in zip(("word", "punctuation"), split_punctuation(text), strict=True):
            if content:
                times = {"start_time": start if kind == "word" else end, "end_time": end}
                yield {
                    "type": kind,
                    **times,
                    "alternatives": [{"content": content, "speaker": f"S{speaker + 1}"}],
                }


def make_rev_monologue(words):
    elements = []
    for start, end, _, text in words:
        word, punctuation = split_punctuation(text)
        elements += [
            {"type": "text", "value": word, "ts": start, "end_ts": end},
            {"type": "punct", "value": punctuation or " "},
        ]
    return {"speaker": words[0][2], "elements": elements}


def make_soniox_tokens():
    for start, end, speaker, text in WORDS:
        middle = (start + end) / 2
        for a, b, token in [(start, middle, f" {text[:2]}"), (middle, end, text[2:])]:
            yield {
                "text": token,
                "start_ms": to_milliseconds(a),
                "end_ms": to_milliseconds(b),
                "speaker": str(speaker + 1),
            }
    yield {"text": " Bonjour", "speaker": "1", "translation_status": "translation"}


def make_label_studio_results():
    for index, (start, end, speaker, text) in enumerate(TURNS):
        times = {"start": start, "end": end, "channel": 0}
        yield {"id": f"r{index}", "type": "labels", "value": {**times, "labels": [NAMES[speaker]]}}
        yield {"id": f"r{index}", "type": "textarea", "value": {**times, "text": [text]}}
    yield {"id": "noise", "type": "labels", "value": {"start": 9, "end": 12, "labels": ["Noise"]}}


_TIERS = {name: select_speaker(TURNS, speaker) for speaker, name in enumerate(NAMES)}
_SEGMENTS = [{key: entry[key] for key in ("start", "end", "speaker")} for entry in make_items(TURNS)]
_AWS_SEGMENTS = [
    {"start_time": str(a), "end_time": str(b), "speaker_label": f"spk_{s}"} for a, b, s, _ in TURNS
]
_GOOGLE_V2 = [make_google_result(rows, "Offset", "speakerLabel") for rows in (WORDS[:4], WORDS[4:])]
_LHOTSE = [
    {
        "id": f"u{a}",
        "recording_id": "call",
        "start": a,
        "duration": b - a,
        "channel": 0,
        "speaker": s,
        "text": t,
    }
    for a, b, s, t in TURNS
]

JSON = {
    "whisperx": {"segments": make_items(TURNS), "word_segments": [{"word": "42"}], "speaker_embeddings": {}},
    "whisperx-words": {
        "segments": [{"start": 0.0, "end": 66.0, "text": "...", "words": make_items(WORDS, "word")}]
    },
    "openai": {
        "segments": [
            {"type": "transcript.text.segment", **e} for e in make_items(TURNS, label="AB".__getitem__)
        ]
    },
    "pyannote": {"diarization": _SEGMENTS, "exclusive_diarization": _SEGMENTS[:1]},
    "pyannote-job": {"jobId": "j", "status": "succeeded", "output": {"diarization": _SEGMENTS}},
    "aws": {
        "results": {
            "speaker_labels": {"segments": _AWS_SEGMENTS},
            "items": make_aws_items("speaker_label", "spk_{}".format),
        }
    },
    "aws-channels": {
        "results": {
            "channel_labels": {
                "channels": [
                    {
                        "channel_label": f"ch_{s}",
                        "items": [
                            i
                            for i in make_aws_items("channel_label", "ch_{}".format)
                            if i["channel_label"] == f"ch_{s}"
                        ],
                    }
                    for s in (0, 1)
                ]
            }
        }
    },
    "deepgram": {"results": {"channels": [make_deepgram_channel(WORDS, label=int)]}},
    "deepgram-utterances": {"results": {"utterances": make_items(TURNS, "transcript", label=int)}},
    "deepgram-channels": {
        "results": {
            "channels": [make_deepgram_channel(select_speaker(WORDS, s), label=lambda _: 0) for s in (0, 1)]
        }
    },
    "assemblyai": {
        "status": "completed",
        "audio_url": "call.wav",
        "utterances": make_items(TURNS, time=to_milliseconds),
    },
    "assemblyai-words": {"utterances": None, "words": make_items(WORDS, time=to_milliseconds)},
    "google-v1": {
        "results": [
            make_google_result(WORDS[:2], "Time"),
            make_google_result(WORDS[2:], "Time"),
            make_google_result(WORDS, "Time", "speakerTag"),
        ]
    },
    "google-v2": {"results": _GOOGLE_V2},
    "google-batch": {
        "results": {"gs://calls/call.wav": {"inlineResult": {"transcript": {"results": _GOOGLE_V2}}}}
    },
    "google-channels": {
        "results": [make_google_result(select_speaker(WORDS, s), "Time", channelTag=s + 1) for s in (0, 1)]
    },
    "azure": {
        "recognizedPhrases": [
            {"speaker": s + 1, "channel": 0, "offsetInTicks": a * 1e7, "durationInTicks": (b - a) * 1e7}
            | {"recognitionStatus": "Success", "nBest": [{"display": text}]}
            for a, b, s, text in TURNS
        ]
    },
    "azure-indexer": {
        "RecognizedPhrases": [
            {"Channel": s, "Offset": f"PT{a // 60:.0f}M{a % 60}S", "Duration": f"PT{b - a}S"}
            | {"NBest": [{"Display": text}]}
            for a, b, s, text in TURNS
        ]
    },
    "azure-fast": {
        "phrases": [
            {
                "speaker": s,
                "offsetMilliseconds": to_milliseconds(a),
                "durationMilliseconds": to_milliseconds(b - a),
                "text": text,
            }
            for a, b, s, text in TURNS
        ]
    },
    "elevenlabs": {"words": make_elevenlabs_words(WORDS)},
    "elevenlabs-channels": {
        "transcripts": [
            {"channel_index": s, "words": make_elevenlabs_words(select_speaker(WORDS, s))} for s in (0, 1)
        ]
    },
    "seglst": [
        {"session_id": "call", "speaker": NAMES[s], "start_time": str(a), "end_time": b, "words": text}
        for a, b, s, text in TURNS
    ],
    "lhotse": _LHOTSE,
    "lhotse-cuts": [{"start": s["start"], "supervisions": [{**s, "start": 0}]} for s in _LHOTSE],
    "aws-analytics": {
        "JobStatus": "COMPLETED",
        "Transcript": [
            {"BeginOffsetMillis": to_milliseconds(a), "EndOffsetMillis": to_milliseconds(b), "Content": text}
            | {"ParticipantRole": ("AGENT", "CUSTOMER")[s]}
            for a, b, s, text in TURNS
        ],
    },
    "speechmatics": {"format": "2.9", "results": list(make_speechmatics_results())},
    "rev": {"monologues": [make_rev_monologue(WORDS[index : index + 2]) for index in (0, 2, 4)]},
    "watson": {
        "results": [{"alternatives": [{"timestamps": [[text, a, b] for a, b, _, text in WORDS]}]}],
        "speaker_labels": [{"from": a, "to": b, "speaker": s} for a, b, s, _ in WORDS],
    },
    "gladia": {"status": "done", "result": {"transcription": {"utterances": make_items(TURNS, label=int)}}},
    "soniox": {"id": "job", "text": "...", "tokens": list(make_soniox_tokens())},
    "funasr": [
        {
            "key": "rand_key_1",
            "sentence_info": make_items(TURNS, speaker="spk", label=int, time=to_milliseconds),
        }
    ],
    "fluidaudio": {
        "segments": [
            {"speakerId": f"S{s}", "startTimeSeconds": a, "endTimeSeconds": b} for a, b, s, _ in TURNS
        ]
    },
    "macwhisper": {
        "segments": [
            {"id": f"0000000{index}-AAAA-4BBB-8CCC-00000000000D", **item}
            for index, item in enumerate(make_items(TURNS, time=to_milliseconds))
        ]
    },
    "macwhisper-list": [
        {"timestamp": f"{format_timestamp(a)}-{format_timestamp(b)}", "speaker": NAMES[s], "text": text}
        for a, b, s, text in TURNS
    ],
    "insanely-fast-whisper": {
        "speakers": [
            {"speaker": f"SPEAKER_0{s}", "timestamp": [a, b], "text": text} for a, b, s, text in TURNS
        ],
        "chunks": [{"timestamp": [a, b], "text": text} for a, b, _, text in TURNS],
    },
    "whispercpp": {
        "transcription": [
            {
                "offsets": {"from": to_milliseconds(a), "to": to_milliseconds(b)},
                "speaker": str(s),
                "text": f" {text}",
            }
            for a, b, s, text in TURNS
        ]
    },
    "podcast-words": {
        "version": "1.0.0",
        "segments": [
            {"speaker": NAMES[s], "startTime": a, "endTime": b, "body": text} for a, b, s, text in WORDS
        ],
    },
    "labelstudio": [
        {
            "data": {"audio": "/data/upload/3/0a1b2c3d-call.wav"},
            "annotations": [
                {"result": list(make_label_studio_results())},
                {"was_cancelled": True, "result": []},
            ],
        }
    ],
    "labelstudio-min": [
        {
            "audio": "https://example.com/call.wav?signature=1",
            "annotation_id": 1,
            "label": [{"start": a, "end": b, "labels": [NAMES[s]]} for a, b, s, _ in TURNS],
        }
    ],
    "lhotse-mixed": [
        {
            "id": "call",
            "type": "MixedCut",
            "tracks": [
                *(
                    {"offset": s["start"], "cut": {"start": 7, "supervisions": [{**s, "start": 0}]}}
                    for s in _LHOTSE
                ),
                {"offset": 66, "cut": {"type": "PaddingCut", "duration": 1}},
            ],
        }
    ],
    "json-list": make_items(TURNS),
}

_OTHER_FILES = {
    "lhotse-lines.jsonl.gz": gzip.compress(
        "".join(json.dumps(row) + "\n" for row in _LHOTSE).encode(), mtime=0
    ),
    "rttm.rttm": "".join(f"SPEAKER call 1 {a} {b - a} <NA> <NA> s{s} <NA> <NA>\n" for a, b, s, _ in TURNS),
    "csv.csv": "start,end,speaker,text\n" + "".join(f"{a},{b},{NAMES[s]},{t}\n" for a, b, s, t in TURNS),
    "csv-tabs.tsv": "speaker\tstart\tduration\ttext\n"
    + "".join(f"{s}\t{a}\t{b - a}\t{t}\n" for a, b, s, t in TURNS),
    "textgrid.TextGrid": format_textgrid(_TIERS),
    "textgrid-short.TextGrid": format_textgrid(_TIERS, short=True),
    "textgrid-wide.TextGrid": b"\xfe\xff" + format_textgrid(_TIERS).encode("utf-16-be"),
    "textgrid-binary.TextGrid": format_binary_textgrid(_TIERS),
    "stm.stm": ";; a comment\n"
    + "".join(f"call 1 s{s} {a} {b} <o,f0,male> {t}\n" for a, b, s, t in TURNS)
    + "call 1 inter_segment_gap 3.0 64.5\n",
    "teams.docx": format_docx(
        f"{format_teams_time(a)} --> {format_teams_time(b)}\n{NAMES[s]}\n{t}" for a, b, s, t in TURNS
    ),
    "elan.eaf": format_elan(),
    "vtt.vtt": "WEBVTT\n\nNOTE a remark\n\n" + format_cues("<v.loud {name}>{text}"),
    "vtt-whisperx.vtt": "WEBVTT\n\n" + format_cues("[SPEAKER_0{s}]: {text}"),
    "vtt-meeting.vtt": "WEBVTT\n\n" + format_cues("{name}: {text}"),
    "srt.srt": format_cues("[SPEAKER_0{s}]: {text}", ","),
    "audacity.txt": "".join(f"{a}\t{b}\t{NAMES[s]}\n\\\t100\t3000\n" for a, b, s, _ in TURNS)
    + "5\t5\tcough\n",
    "audacity-whisperx.aud": "".join(f"{a}\t{b}\t[[SPEAKER_0{s}]]{t}\n" for a, b, s, t in TURNS),
}

FILES = {
    name: content if isinstance(content, bytes) else content.encode()
    for name, content in (
        {f"{k}.json": json.dumps(v, indent=1) for k, v in JSON.items()} | _OTHER_FILES
    ).items()
}
"""Each file's content. A name starts with the format that `--format` would take."""

WITHOUT_TEXT = {"pyannote.json", "pyannote-job.json", "rttm.rttm", "audacity.txt"}
WITHOUT_TEXT |= {"fluidaudio.json", "labelstudio-min.json"}
