"""Zhang's RNN embedding model (section 4.2): h is encoded from the characters of the head's name."""

from torch import Tensor
from torch.nn.functional import dropout

from models.embedding.base.character import CharacterModel


class GRU(CharacterModel):
    def build_head_vectors(self, ids: Tensor, name_vectors: Tensor) -> Tensor:
        return dropout(name_vectors, self.settings.dropout, self.training)
