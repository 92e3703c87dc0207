#include <fmt/format.h>
#include <unistd.h>

#include <iostream>

#include "tools/cli/admin_request.hpp"
#include "tools/cli/commands.hpp"

namespace penstock::cli {
namespace {

// Each action returns what to print.
namespace key_actions {

using admin::Client;

/// Only the key goes to standard output, so that a script can take it.
std::string announce(const Client::NewKey& key) {
  fmt::print(stderr, "The key's id is {}. It is stored as a hash, and cannot be shown again.\n", key.id);
  return key.secret + '\n';
}

Client::AccountChange tenant_settings(const Arguments& given) {
  return {.plan = given.find("--plan"),
          .team = given.find("--team"),
          .billing_day = given.number("--billing-day", 1, 31)};
}

std::string create(const Client& client, const Arguments& given) {
  if (given.has("--plan") || given.has("--team") || given.has("--billing-day"))
    client.set_tenant(given.at("TENANT"), tenant_settings(given));
  return announce(client.create_key(given.at("TENANT"), {given.find("--label"), given.find("--expires"),
                                                         given.all("--model"), given.all("--limit")}));
}

std::string list(const Client& client, const Arguments& given) {
  return client.list_keys(given.find("TENANT"));
}

std::string rotate(const Client& client, const Arguments& given) {
  return announce(client.rotate_key(given.at("TENANT"), given.at("ID"), given.find("--expires")));
}

std::string revoke(const Client& client, const Arguments& given) {
  return client.revoke_key(given.at("TENANT"), given.at("ID"));
}

std::string set(const Client& client, const Arguments& given) {
  Client::AccountChange change = tenant_settings(given);
  change.sizes = given.all("--limit");
  change.resets_limits = given.has("--reset-limits");
  return client.set_tenant(given.at("TENANT"), change);
}

std::string team(const Client& client, const Arguments& given) {
  return client.set_team(given.at("TEAM"),
                         {.sizes = given.all("--limit"), .resets_limits = given.has("--reset-limits")});
}

std::string teams(const Client& client, const Arguments& /*given*/) {
  return client.list_teams();
}

void confirm_removal(const std::string& tenant) {
  const std::string warning = fmt::format("this destroys every key that was made for {} at run time", tenant);
  if (::isatty(STDIN_FILENO) == 0) throw std::invalid_argument{warning + "; add --yes to go ahead"};
  fmt::print(stderr, "Go ahead, though {}? [y/N] ", warning);
  std::string reply;
  std::getline(std::cin, reply);
  if (reply != "y" && reply != "Y" && reply != "yes") throw std::runtime_error{"nothing was removed"};
}

std::string remove(const Client& client, const Arguments& given) {
  if (!given.has("--yes")) confirm_removal(given.at("TENANT"));
  return client.remove_tenant(given.at("TENANT"));
}

std::string show(const Client& client, const Arguments& given) {
  return client.allowance("GET", given.at("KEY"), given.has("--shown"), given.find("--limit"),
                          given.find("--plan"));
}

std::string reset(const Client& client, const Arguments& given) {
  return client.allowance("DELETE", given.at("KEY"), given.has("--shown"), given.at("--limit"));
}

std::string grant(const Client& client, const Arguments& given) {
  return client.grant(given.at("KEY"), given.has("--shown"), given.at("--limit"), given.at("AMOUNT"),
                      given.at("--id"));
}

std::string grants(const Client& client, const Arguments& given) {
  return client.list_grants(given.at("KEY"), given.has("--shown"), given.find("--limit"));
}

std::string holds(const Client& client, const Arguments& /*given*/) {
  return client.list_holds();
}

std::string release(const Client& client, const Arguments& given) {
  return client.release_hold(given.at("ID"));
}

std::vector<Command> all() {
  const Option tenant{.name = "TENANT", .help = "The tenant's name", .required = true};
  const Option id{.name = "ID", .help = "The id, as listed", .required = true};
  const Option key{.name = "KEY", .help = "A tenant, an address, or a header's value", .required = true};
  const Option plan{"--plan", "NAME", "The tenant's plan; needed for a new tenant"};
  const Option label{"--label", "TEXT", "What the key is for"};
  const Option sizes{.name = "--limit",
                     .value = "NAME=SIZE",
                     .help = "A rate or a capacity; other limits stay as they are",
                     .repeats = true};
  const Option undo{"--reset-limits", "", "First undo the limits that were set at run time"};
  const Option in_team{"--team", "NAME", "The tenant's team; an empty name takes it out of its team"};
  const Option team_name{.name = "TEAM", .help = "The team's name", .required = true};
  const Option expires{"--expires", "WHEN", "A duration such as 30day, or a day or time in UTC"};
  const Option models{
      .name = "--model", .value = "NAME", .help = "Allow only these; * matches anything", .repeats = true};
  const Option key_sizes{.name = "--limit",
                         .value = "NAME=SIZE",
                         .help = "A limit that has key: api_key, and this key's size",
                         .repeats = true};
  const Option billing_day{"--billing-day", "DAY", "The day of the month on which its monthly windows start"};
  const Option amount{
      .name = "AMOUNT", .help = "In the limit's unit; a negative one takes credit back", .required = true};
  const Option grant_id{.name = "--id",
                        .value = "ID",
                        .help = "Such as a payment's id; each is granted once",
                        .required = true};
  const Option yes{"--yes", "", "Do not ask first"};
  const Option any_limit{"--limit", "NAME", "One limit, in place of a tenant's plan"};
  const Option limit{.name = "--limit", .value = "NAME", .help = "The limit", .required = true};
  const Option shown{"--shown", "", "KEY is written as the console shows it, such as ip:203.0.113.7"};
  return {
      admin_command("create", "Make a key, and its tenant if need be",
                    {tenant, plan, in_team, billing_day, label, expires, models, key_sizes}, create),
      admin_command("list", "List tenants and the keys made at run time", {{"TENANT", "", "Only this one"}},
                    list),
      admin_command("rotate", "Replace a key with a new one", {tenant, id, expires}, rotate),
      admin_command("revoke", "Stop a key from working", {tenant, id}, revoke),
      admin_command("set", "Change a tenant's plan, team, billing day or limits",
                    {tenant, plan, in_team, billing_day, sizes, undo}, set),
      admin_command("team", "Make a team, or change its limits", {team_name, sizes, undo}, team),
      admin_command("teams", "List teams and their limits", {}, teams),
      admin_command("remove", "Undo all that was done to a tenant at run time", {tenant, yes}, remove),
      admin_command(
          "show", "Show what a tenant or another key has used",
          {key, any_limit, shown, {"--plan", "NAME", "The plan, for a tenant whose tokens name it"}}, show),
      admin_command("reset", "Forget what a key has used of one limit", {key, limit, shown}, reset),
      admin_command("grant", "Add to a balance, or to the present window",
                    {key, limit, amount, grant_id, shown}, grant),
      admin_command("grants", "List what a key has been granted",
                    {key, {"--limit", "NAME", "Only under this limit"}, shown}, grants),
      admin_command("holds", "List the calls of unknown fate, which count as spent", {}, holds),
      admin_command(
          "release", "Give such a call's cost back to its budget",
          {{.name = "ID", .help = "The id, or `all` for every call that is listed", .required = true}},
          release),
  };
}

}  // namespace key_actions
}  // namespace

Command keys_command() {
  return {
      .name = "keys",
      .summary = "Manage tenants, their keys and their allowances at run time",
      .subcommands = key_actions::all(),
      .examples =
          "Examples:\n"
          "  penstock keys create acme --plan pro --label ci\n"
          "  penstock keys set acme --limit budget=100/month\n"
          "  penstock keys grant acme --limit credit 20 --id pay-123\n"
          "  penstock keys reset 203.0.113.7 --limit login",
  };
}

}  // namespace penstock::cli
