"""The autoencoder's SentencePiece vocabulary. A character that it lacks is spelt in bytes."""

import io
from collections.abc import Sequence
from pathlib import Path

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from rlstyle.errors import UserError
from rlstyle.files import write_bytes

MODEL = "pieces.model"
BLANK, START = 0, 1
MAX_TOKENS = 96
PAUSES = (",", "▁,", "、", "，")


class Pieces:
    def __init__(self, folder: Path) -> None:
        self.processor = SentencePieceProcessor(model_proto=(folder / MODEL).read_bytes())

    def __len__(self) -> int:
        return len(self.processor)

    def spellings(self) -> list[str]:
        return self.processor.id_to_piece(list(range(len(self))))

    def pauses(self) -> list[int]:
        return [token for token, piece in enumerate(self.spellings()) if piece in PAUSES]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Cut off at `MAX_TOKENS`."""
        return [[START, *row][:MAX_TOKENS] for row in self.processor.encode(list(texts), num_threads=1)]

    def decode(self, row: Sequence[int]) -> str:
        return self.processor.decode([token for token in row if token > START])


def train_pieces(folder: Path, texts: list[str], size: int) -> Pieces:
    """A small text gets fewer than `size`."""
    try:
        SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=(model := io.BytesIO()),
            model_type="bpe",  # Ten times as fast to train as the unigram model, for rows of the same length.
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=0.9999,
            byte_fallback=True,
            required_chars="▁",  # The mark of a space, which spelt in bytes would not turn back into one.
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            add_dummy_prefix=sum(" " in text for text in texts) > len(texts) / 2,
            pad_id=BLANK,
            bos_id=START,
            unk_id=2,
            eos_id=-1,
            minloglevel=2,
        )
    except RuntimeError as error:
        raise UserError(f"no vocabulary of {size} pieces; raise autoencoder.vocabulary ({error})") from None
    write_bytes(folder / MODEL, model.getvalue())
    return Pieces(folder)
