#include "policy/rules/name_list.hpp"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "base/text/ascii.hpp"
#include "policy/rules/tenants.hpp"

namespace penstock::policy {
namespace {

std::string random_name(std::mt19937& random, std::size_t longest) {
  std::string name(1 + (random() % longest), ' ');
  for (char& c : name) c = "abAB -\xc3"[random() % 7];
  return name;
}

template <class Matches>
std::vector<std::string> first_twenty(const std::set<std::string>& names, Matches matches) {
  std::vector<std::string> found;
  for (const std::string& name : names) {
    if (found.size() < 20 && matches(name)) found.push_back(name);
  }
  return found;
}

TEST(NameList, FindsWhatAPlainSetDoesAsItGrowsAndEmpties) {
  std::mt19937 random{1};
  NameList list;
  std::set<std::string> model;
  for (int step = 0; step < 3000; ++step) {
    const std::string name = random_name(random, step % 10 == 0 ? 200 : 9);
    if (step < 1500 && step % 5 != 0) {
      list.insert(name);
      model.insert(name);
    } else if (const auto next = model.lower_bound(name); next != model.end()) {
      list.erase(name);
      list.erase(*next);
      model.erase(next);
    }
    ASSERT_EQ(list.size(), model.size());
    if (step % 100 != 0) continue;
    const std::string part = random_name(random, 4);
    const auto contains = [&](const std::string& each) {
      return each > name && text::to_lower(each).find(text::to_lower(part)) != std::string::npos;
    };
    ASSERT_EQ(list.containing(part, name, 20), first_twenty(model, contains));
    ASSERT_EQ(list.containing("", name, 20), first_twenty(model, [&](auto& each) { return each > name; }));
  }
}

TEST(Tenants, ThoseThatStayAreFoundAfterOthersAreRemoved) {
  Tenants tenants;
  for (int i = 0; i < 5000; ++i) tenants.put({.name = std::to_string(i)});
  for (int i = 0; i < 5000; i += 2) tenants.remove(std::to_string(i));
  Tenants::Reader reader{tenants};
  for (int i = 0; i < 5000; ++i) ASSERT_EQ(reader.find(std::to_string(i)) != nullptr, i % 2 == 1);
}

}  // namespace
}  // namespace penstock::policy
