// Each MPI communicator has its channel as an attribute, which MPI deletes when it frees the communicator.
#include <vector>

#include "lamina/mpi.hpp"
#include "src/core/fail.hpp"
#include "src/dispatch/anchors.hpp"
#include "src/mpi/channel.hpp"

namespace lamina {
namespace detail {
namespace {

int leave_one(MPI_Comm /*communicator*/, int /*key*/, void* attribute, void* /*extra*/) {
  Channel::leave(std::array{static_cast<Channel*>(attribute)});
  return MPI_SUCCESS;
}

int leave_all(MPI_Comm /*communicator*/, int /*key*/, void* /*attribute*/, void* /*extra*/) {
  std::vector<Channel*> channels;
  for (Channel& channel : Channel::all()) channels.push_back(&channel);
  Channel::leave(channels);
  return MPI_SUCCESS;
}

int new_key(MPI_Comm_delete_attr_function* on_delete) {
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr);
  return key;
}

Channel& channel_of(MPI_Comm communicator) {
  static const int key = [] {
    MPI_Comm_set_attr(MPI_COMM_SELF, new_key(leave_all), nullptr);  // MPI_Finalize deletes these first.
    return new_key(leave_one);
  }();
  Channel* channel = nullptr;
  int is_there = 0;
  MPI_Comm_get_attr(communicator, key, static_cast<void*>(&channel), &is_there);
  if (is_there != 0) return *channel;
  MPI_Comm duplicate = MPI_COMM_NULL;
  MPI_Comm_dup(communicator, &duplicate);
  channel = &Channel::all().emplace_back(duplicate);
  MPI_Comm_set_attr(communicator, key, channel);
  return *channel;
}

void announce_to_ranks(const std::exception_ptr& error) noexcept {
  try {
    std::rethrow_exception(error);
  } catch (const NeedsAllRanks&) {  // NOLINT(bugprone-empty-catch): it is no error.
  } catch (...) {
    Channel::announce(error, nullptr);
  }
}

void require_communicator(MPI_Comm communicator) {
  const ErrorContext context("mpi::Communicator");
  int has_started = 0;
  int has_ended = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  if (has_started == 0 || has_ended != 0) fail<ValueError>("make it after MPI_Init and before MPI_Finalize");
  if (communicator == MPI_COMM_NULL) fail<ValueError>("got MPI_COMM_NULL");
  int joins_two_groups = 0;
  MPI_Comm_test_inter(communicator, &joins_two_groups);
  if (joins_two_groups != 0) fail<ValueError>("got an intercommunicator; merge it with MPI_Intercomm_merge");
}

}  // namespace

void call_alone(FunctionRef<void()> f) { with_errors_held(f); }

}  // namespace detail

mpi::Communicator::Communicator(MPI_Comm communicator) {
  detail::require_communicator(communicator);
  detail::Channel& channel = detail::channel_of(communicator);
  ranks_ = channel.users.lock();
  if (ranks_ == nullptr) channel.users = ranks_ = detail::RanksPtr(&channel, [](const detail::Ranks*) {});
  detail::error_listener = detail::announce_to_ranks;
}

int mpi::Communicator::rank() const { return static_cast<int>(ranks_->own); }
int mpi::Communicator::size() const { return static_cast<int>(ranks_->count); }

}  // namespace lamina
