"""Run torchtext's compiled vocabulary, and the tokenizer that uses RE2."""

from torchtext._torchtext import RegexTokenizer
from torchtext.vocab import build_vocab_from_iterator

tokens = RegexTokenizer([r"\.", r"\s+"], [" . ", " "], True).forward("The cat saw the dog.")
assert tokens == ["the", "cat", "saw", "the", "dog", "."], tokens

vocabulary = build_vocab_from_iterator([tokens])
assert len(vocabulary) == 5 and vocabulary.lookup_token(0) == "the"
print("tokenizer and vocabulary: ok")
