"""A real sentence-transformers model with random weights, small enough to train in a test."""

import string

import torch
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer
from tokenizers.models import Unigram
from tokenizers.pre_tokenizers import Metaspace
from tokenizers.processors import TemplateProcessing
from transformers import BertConfig, BertModel, BertTokenizer, PreTrainedTokenizerFast


def tiny_bert(folder):
    letters = string.ascii_lowercase
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    BertTokenizer(vocab={piece: at for at, piece in enumerate(pieces)}).save_pretrained(folder)
    return _with_weights(folder, len(pieces), seed=0)


def tiny_multilingual_bert(folder, seed=0):
    """Its tokenizer is of the multilingual MiniLM's kind."""
    pairs = (a + b for a in string.ascii_lowercase for b in string.ascii_lowercase)
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "\u2581", *string.ascii_letters, *pairs, "<mask>"]
    tokenizer = Tokenizer(Unigram([(p, -1 - at / 1000) for at, p in enumerate(pieces)], 3))
    tokenizer.add_special_tokens([*pieces[:4], pieces[-1]])
    tokenizer.pre_tokenizer = Metaspace()
    tokenizer.post_processor = TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
    return _with_weights(folder, len(pieces), seed)


def _with_weights(folder, tokens, seed):
    torch.manual_seed(seed)
    config = BertConfig(
        vocab_size=tokens,
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=128,
        initializer_range=0.1,
    )
    BertModel(config).save_pretrained(folder)
    model = SentenceTransformer(str(folder), device="cpu")
    model.save(str(folder), create_model_card=False)
    return model
