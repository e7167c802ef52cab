"""What test_hugging_face.py asks of PyTorch and transformers, which have their own environment.

Each line of input is a JSON list of a function's name and its arguments, and gets one of output.
"""

import json
import os
import sys

import safetensors.torch
import tokenizers
import torch
import transformers


def tiny_gpt2():
    torch.manual_seed(1)
    sizes = dict(vocab_size=97, n_positions=32, n_embd=128, n_layer=2, n_head=2)
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    model = transformers.GPT2LMHeadModel(config)
    # Large enough everywhere that a misplaced tensor changes the loss.
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model


def save_pretrained(folder, max_shard_size, with_head=True):
    model = tiny_gpt2()
    saved = model if with_head else model.transformer
    saved.save_pretrained(folder, max_shard_size=max_shard_size)


def save_model(file):
    safetensors.torch.save_model(tiny_gpt2(), file)


def load_model(file):
    """Whether a strict load gives the tiny model's values."""
    model = tiny_gpt2()
    for parameter in model.parameters():
        parameter.data.zero_()
    safetensors.torch.load_model(model, file, strict=True)
    return all(map(torch.equal, model.parameters(), tiny_gpt2().parameters()))


def tokenize(folder, text):
    return tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json").encode(text).ids


def evaluate(folder, tokens):
    model, info = transformers.GPT2LMHeadModel.from_pretrained(folder, output_loading_info=True)
    batch = torch.tensor([tokens])
    with torch.no_grad():
        loss = model.eval()(batch, labels=batch).loss.item()
    return {
        "loss": loss,
        "problems": [str(item) for items in info.values() for item in items],
        "tied": model.lm_head.weight is model.transformer.wte.weight,
    }


def main():
    # The libraries' own chatter must not get into the replies.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    torch.set_num_threads(1)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(globals()[name](*arguments)), file=replies)


if __name__ == "__main__":
    main()
