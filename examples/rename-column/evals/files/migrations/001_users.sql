create table users (
    id integer primary key,
    user_name text unique,
    email text not null
);
