#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_set>

#include "limits/engine/usage.hpp"

namespace penstock::store::sqlite {

/// The models and tag values in one tenant's usage rows for one day, which keeps them within the ledger's
/// bounds. Names are only ever added, so a hold that is released finds the row that it was counted in.
class DailyNames {
 public:
  /// Notes a row that is in the table.
  void add_row(std::string_view model, std::string_view tags);
  std::size_t rows() const { return rows_; }
  bool is_full() const;

  /// Puts `(other)` in place of each name that there is no room for.
  void bound(engine::Usage& usage) const;
  /// Puts it in place of every name.
  static void hide_all(engine::Usage& usage);

 private:
  /// The hashes of each tag's values. The models are under the empty name.
  std::map<std::string, std::unordered_set<std::size_t>, std::less<>> values_;
  std::size_t rows_ = 0;
};

}  // namespace penstock::store::sqlite
