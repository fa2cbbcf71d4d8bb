// Finds the lowest of several ranks as they change. Busy threads take turns at random, where a heap would
// mispredict at every level; this tree of losers has no branch.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace vramtrace::trace {

class Tournament {
 public:
  static constexpr uint64_t kOut = UINT64_MAX;

  template <class RankOf>
  Tournament(size_t players, RankOf&& rank_of) : losers_(std::bit_ceil(players)) {
    std::vector<Player> winners(2 * losers_.size());
    for (size_t player = 0; player < players; ++player)
      winners[losers_.size() + player] = {rank_of(player), player};
    for (size_t match = losers_.size() - 1; match > 0; --match) {
      const size_t winner = 2 * match + (winners[2 * match + 1].rank < winners[2 * match].rank ? 1 : 0);
      winners[match] = winners[winner];
      losers_[match] = winners[winner ^ 1];
    }
    winner_ = winners[1];
  }

  size_t winner() const { return winner_.index; }
  uint64_t lowest_rank() const { return winner_.rank; }

  void rerank_winner(uint64_t rank) {
    size_t index = winner_.index;
    for (size_t match = (losers_.size() + index) / 2; match > 0; match /= 2) {
      Player& loser = losers_[match];
      const uint64_t swaps = 0 - static_cast<uint64_t>(loser.rank < rank);
      const uint64_t ranks = (loser.rank ^ rank) & swaps;
      const size_t indices = (loser.index ^ index) & swaps;
      loser = {loser.rank ^ ranks, loser.index ^ indices};
      rank ^= ranks;
      index ^= indices;
    }
    winner_ = {rank, index};
  }

 private:
  struct Player {
    uint64_t rank = kOut;
    size_t index = 0;
  };

  std::vector<Player> losers_;
  Player winner_;
};

}  // namespace vramtrace::trace
