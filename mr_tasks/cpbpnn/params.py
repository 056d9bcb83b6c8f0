"""CPBPNN's `params`."""

from pydantic import Field

from headframe.mr_tasks.network.params import NetworkParams


class CpbpnnParams(NetworkParams):
    voters: int = Field(5, ge=2, le=99)
    """Networks that vote in each round, each trained by its own mapper on its own bootstrap sample."""
    cascade: bool = True
    """Decide one class a round; false takes one majority vote among all classes."""
    share_hidden: bool = True
    """A voter's rounds share one hidden layer, with an output each; false trains a network for each round."""
    early_exit: bool = True
    """In the cascade, a row that the first voter is sure of is shown to no other, which saves scoring time."""

    @property
    def exits_early(self) -> bool:
        """Only softmax scores of all the classes say how sure a voter is."""
        return self.early_exit and self.cascade and self.share_hidden and self.network == "modern"

    @property
    def shares_hidden(self) -> bool:
        return self.share_hidden or not self.cascade
