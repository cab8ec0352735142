#include "src/mpi/channel.hpp"

#include <climits>

#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail {
namespace {

// The last error that came over a channel, which all ranks know of.
thread_local std::exception_ptr shared_error;

int asked(int (&ask)(MPI_Comm, int*), MPI_Comm communicator) {
  int answer = 0;
  ask(communicator, &answer);
  return answer;
}

MPI_Datatype datatype_of(DType dtype) {
  if (dtype == boolean) return MPI_CXX_BOOL;
  MPI_Datatype type{};
  MPI_Type_match_size(is_floating(dtype) ? MPI_TYPECLASS_REAL : MPI_TYPECLASS_INTEGER, static_cast<int>(size_of(dtype)),
                      &type);
  return type;
}

// The function that the user called. A derivative's collective is named after the one that it comes from.
std::string caller_of(const Collective& op) {
  if (op.exchange == Exchange::Compare) return op.complaint.substr(0, op.complaint.find(": "));
  return op.exchange == Exchange::Sum ? "mpi::psum" : "mpi::all_gather";
}

}  // namespace

Channel::Channel(MPI_Comm duplicate)
    : Ranks(asked(MPI_Comm_rank, duplicate), asked(MPI_Comm_size, duplicate)), communicator_(duplicate) {
  MPI_Comm_set_errhandler(duplicate, MPI_ERRORS_ARE_FATAL);
}

std::list<Channel>& Channel::all() {
  static auto* const channels = new std::list<Channel>;
  return *channels;
}

MPI_Request Channel::post(Header& header) const {
  MPI_Request request{};
  MPI_Iallreduce(MPI_IN_PLACE, &header, header_numbers, MPI_DOUBLE, MPI_MAX, communicator_, &request);
  return request;
}

MPI_Request Channel::post(Report& report) const {
  MPI_Request request{};
  MPI_Iallreduce(MPI_IN_PLACE, report.words.data(), static_cast<int>(report.words.size()), MPI_INT64_T, MPI_MAX,
                 communicator_, &request);
  return request;
}

template <OneOf<Header, Report> Message>
Message Channel::combined(Message message) const {
  MPI_Request request = post(message);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return message;
}

void Channel::forget_finished_failures() const {
  for (int is_done = 1; is_done != 0 && !failures_.empty();) {
    MPI_Testall(2, failures_.front().requests.data(), &is_done, MPI_STATUSES_IGNORE);
    if (is_done != 0) failures_.pop_front();
  }
}

void Channel::announce(const std::exception_ptr& error, const Channel* source) {
  if (source == nullptr && error == shared_error) return;
  for (const Channel& channel : all()) {
    if (&channel == source || channel.thread_ != std::this_thread::get_id() || !channel.is_open() ||
        channel.users.expired())
      continue;
    Failure& failure = channel.failures_.emplace_back(Header{.has_failed = 1}, Report::of_error(channel.own, error));
    failure.requests = {channel.post(failure.header), channel.post(failure.report)};
    channel.forget_finished_failures();
  }
}

std::exception_ptr Channel::agree(const Collective& op, const TensorList& operands) const {
  const Header mine = Header::of(op, operands);
  const Header all = combined(mine);
  forget_finished_failures();
  if (all.has_failed != 0) return combined(Report()).error();
  if (all.leaver != 0)
    return std::make_exception_ptr(
        ValueError(text("{}: rank {} has finished with MPI, and will not come to this collective", caller_of(op),
                        count - static_cast<std::int64_t>(all.leaver))));

  // Of two ranks that differ in one respect.
  const auto difference = [&](Header::Range Header::* respect) {
    const auto from_rank_with = [&](double hash) {
      return combined((mine.*respect).greatest == hash ? Report(own, described(op, operands)) : Report());
    };
    const Report one = from_rank_with((all.*respect).least());
    const Report other = from_rank_with((all.*respect).greatest);
    return text("{}: rank {} is at the {} but rank {} at the {}", caller_of(op), one.rank(), one.text(), other.rank(),
                other.text());
  };
  if (all.exchange.width() != 0)
    return std::make_exception_ptr(
        ValueError(difference(&Header::exchange) +
                   "; all ranks must call the same collectives and transforms, in the same order"));
  if (all.shapes.width() != 0)
    return std::make_exception_ptr(
        ShapeError(difference(&Header::shapes) + "; the shapes must agree, so sum or pad a rank's own data first"));
  if (all.dtypes.width() != 0)
    return std::make_exception_ptr(DTypeError(difference(&Header::dtypes) + "; the dtypes must agree"));
  if (all.checksum.width() > all.tolerance) return std::make_exception_ptr(ValueError(op.complaint));
  if (op.exchange != Exchange::Compare && operands[0].numel() > INT_MAX)
    return std::make_exception_ptr(ShapeError(
        text("{}: MPI takes at most {} elements at a time, got {}", caller_of(op), INT_MAX, operands[0].numel())));
  return nullptr;
}

void Channel::exchange(const Collective& op, const TensorList& operands, const TensorList& results) const {
  if (thread_ != std::this_thread::get_id() || !is_open()) {
    const ErrorContext context(nullptr);
    fail<ValueError>(
        "{}: {}", caller_of(op),
        is_open() ? "the communicator belongs to another thread" : "the communicator has been freed, or MPI finalised");
  }
  if (const std::exception_ptr error = agree(op, operands)) {
    announce(shared_error = error, this);
    std::rethrow_exception(error);
  }
  if (op.exchange == Exchange::Compare || operands[0].numel() == 0) return;

  const void* const from = dense(operands[0]).data;
  void* const to = dense(results[0]).data;
  const auto length = static_cast<int>(std::min(operands[0].numel(), results[0].numel()));
  MPI_Datatype type = datatype_of(operands[0].dtype());
  MPI_Op sum = operands[0].dtype() == boolean ? MPI_LOR : MPI_SUM;
  if (op.exchange == Exchange::Sum) MPI_Allreduce(from, to, length, type, sum, communicator_);
  else if (op.exchange == Exchange::Gather) MPI_Allgather(from, length, type, to, length, type, communicator_);
  else MPI_Reduce_scatter_block(from, to, length, type, sum, communicator_);
}

// Another rank may be waiting on any of the channels, so all are served at once.
void Channel::leave(std::span<Channel* const> channels) {
  std::vector<Header> headers(channels.size());
  std::vector<MPI_Request> requests(channels.size(), MPI_REQUEST_NULL);
  const auto post_leaving = [&](std::size_t i) {
    headers[i] = {.leaver = static_cast<double>(channels[i]->count - channels[i]->own)};
    requests[i] = channels[i]->post(headers[i]);
  };
  for (std::size_t i = 0; i < channels.size(); ++i)
    if (channels[i]->is_open()) post_leaving(i);
  while (true) {
    int i = MPI_UNDEFINED;
    MPI_Waitany(static_cast<int>(requests.size()), requests.data(), &i, MPI_STATUS_IGNORE);
    if (i == MPI_UNDEFINED) break;
    if (headers[i].has_failed != 0) channels[i]->combined(Report());
    if (headers[i].has_failed != 0 || headers[i].is_staying != 0) post_leaving(i);
  }
  for (Channel* channel : channels) {
    while (!channel->failures_.empty()) channel->forget_finished_failures();
    if (channel->is_open()) MPI_Comm_free(&channel->communicator_);
  }
}

}  // namespace lamina::detail
