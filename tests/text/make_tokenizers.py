"""Trains the tiny tokenizers in tokenizers/, and records what transformers does with each.

Needs transformers, sentencepiece and protobuf, which the project's environment does not have.
"""

import io
import json
from pathlib import Path

import sentencepiece
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import LlamaTokenizer, TokenizersBackend

ROOT = Path(__file__).parent / "tokenizers"
CORPUS = [
    "Hello world, the ship takes on ballast when the hold is empty.",
    "The user asks and the assistant answers: one plus one is two.",
    "Water moves from one tank to the other until the ship is level. 你好",
] * 20
TEXTS = [
    "",
    "Hello world",
    " the  ship\n\tis level ",
    "你好, café 🙂 12345",
    "<s>Hello</s> world<tool>the ship <tool> is",
    "<|user|> one  <trim>  two<|end|>",
]
MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "你好 one?"}]
TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}<|user|>{{ message.role }}: {{ message.content }}<|end|>"
    "{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}"
)


def write_json(path, value):
    path.write_text(json.dumps(value, ensure_ascii=False) + "\n")


def write_config(name, first_free_id, **settings):
    added = [
        {"content": "<|user|>", "special": True},
        {"content": "<|end|>", "special": True},
        {"content": "<tool>", "special": False},
        {"content": "<trim>", "special": False, "lstrip": True, "rstrip": True},
    ]
    config = {
        "bos_token": "<s>",
        "eos_token": "</s>",
        "added_tokens_decoder": {first_free_id + at: t | {"normalized": False} for at, t in enumerate(added)},
        "chat_template": TEMPLATE,
    }
    folder = ROOT / name
    folder.mkdir(exist_ok=True)
    write_json(folder / "tokenizer_config.json", config | settings)
    return folder


def save(name, tokenizer, **settings):
    opening = [("<s>", tokenizer.token_to_id("<s>"))]
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=opening)
    tokenizer.enable_truncation(4)  # Some published files have this, and it must not cut prompts.
    folder = write_config(name, tokenizer.get_vocab_size(), **settings)
    (folder / "tokenizer.json").write_text(tokenizer.to_str() + "\n")
    return folder


def byte_level():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=320, initial_alphabet=alphabet, special_tokens=["<s>", "</s>"])
    tokenizer.train_from_iterator(CORPUS, trainer)
    return TokenizersBackend.from_pretrained(save("byte_level", tokenizer))


def byte_fallback():
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    first = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trained.train_from_iterator(CORPUS, trainers.BpeTrainer(vocab_size=340, special_tokens=first))
    model = json.loads(trained.to_str())["model"]
    merges = [tuple(pair) for pair in model["merges"]]
    tokenizer = Tokenizer(models.BPE(model["vocab"], merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.add_special_tokens(first[:3])
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    tokenizer.decoder = decoders.Sequence(steps)
    return LlamaTokenizer.from_pretrained(save("byte_fallback", tokenizer, tokenizer_class="LlamaTokenizer"))


def sentencepiece_model(name, dummy_prefix, **settings):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS),
        model_writer=model,
        model_type="bpe",
        vocab_size=340,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        add_dummy_prefix=dummy_prefix,
        minloglevel=2,
    )
    folder = write_config(name, 340, **settings)
    (folder / "tokenizer.model").write_bytes(model.getvalue())
    return TokenizersBackend.from_pretrained(folder)


def record(tokenizer):
    def case(text):
        ids = tokenizer.encode(text, add_special_tokens=False)
        return {
            "text": text,
            "ids": ids,
            "ids_with_special": tokenizer.encode(text),
            "decoded": tokenizer.decode(ids, skip_special_tokens=True),
            "decoded_with_special": tokenizer.decode(ids),
        }

    chat_ids = tokenizer.apply_chat_template(MESSAGES, add_generation_prompt=True, return_dict=False)
    expected = {"cases": [case(text) for text in TEXTS], "messages": MESSAGES, "chat_ids": chat_ids}
    write_json(Path(tokenizer.name_or_path) / "expected.json", expected)


if __name__ == "__main__":
    record(byte_level())
    record(byte_fallback())
    record(sentencepiece_model("sentencepiece_unpadded", dummy_prefix=False))
    record(sentencepiece_model("sentencepiece_legacy", dummy_prefix=True, add_bos_token=True))
    record(sentencepiece_model("sentencepiece_padded", dummy_prefix=True, legacy=False))
